import io
from itertools import combinations
from pathlib import Path

import av
import numpy as np
import polars as pl
import pytest
from scipy.sparse.csgraph import connected_components

import cryctl
from cryctl import DataError
from cryctl.acoustic_fingerprint import compute_acoustic_fingerprint
from cryctl.audio.samples import read_audio, write_wav
from cryctl.evaluation.near_duplicates import group_near_duplicates, match_fingerprints
from tests import reference_fingerprint


def encode_aac(samples):
    buffer = io.BytesIO()
    frame = av.AudioFrame.from_ndarray(samples[None].copy(), format="fltp", layout="mono")
    frame.sample_rate = cryctl.RATE
    with av.open(buffer, "w", format="adts") as container:
        stream = container.add_stream("aac", rate=cryctl.RATE, layout="mono", bit_rate=40_000)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(io.BytesIO(buffer.getvalue())) as container:
        return np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])


TRANSFORMS = {
    "gain": lambda samples: samples * np.float32(0.5),
    "trim": lambda samples: samples[160:],
    "pad": lambda samples: np.pad(samples, 1001),
    "aac": encode_aac,
}


@pytest.fixture(scope="module")
def clips(small_corpus):
    return [read_audio(path) for path in sorted(small_corpus.glob("*.wav"))]


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_each_copy_is_grouped_with_its_original_only(clips, transform):
    copies = map(TRANSFORMS[transform], clips)
    groups = group_near_duplicates(map(compute_acoustic_fingerprint, [*clips, *copies]))
    assert groups.tolist() == [*range(len(clips))] * 2


@pytest.mark.parametrize("sample_count", [100, 2500, 6000, None])
def test_the_native_fingerprint_matches_the_reference(clips, sample_count):
    for clip in clips[::4]:
        samples = clip[3000:][:sample_count]
        actual = compute_acoustic_fingerprint(samples)
        expected = reference_fingerprint.compute_acoustic_fingerprint(samples)
        assert len(actual) == len(expected) == (0 if sample_count == 100 else 256)
        assert (int.from_bytes(actual) ^ int.from_bytes(expected)).bit_count() <= 4


def test_featureless_clips_are_not_duplicates_of_one_another():
    tone = np.sin(np.arange(16_000, dtype=np.float32) * 0.17)
    clips = [tone, tone / 2, tone * 0, tone * 0, tone[:1], tone[:1], tone[:0]]
    fingerprints = [*map(compute_acoustic_fingerprint, clips), None, None, b"corrupt", b"corrupt"]
    assert group_near_duplicates(fingerprints).tolist() == list(range(11))


def test_the_index_matches_an_exhaustive_search():
    generator = np.random.default_rng(0)
    bits = generator.integers(2, size=(60, 2048), dtype=np.uint8)[generator.integers(60, size=150)]
    bits ^= generator.random(bits.shape) < generator.choice([0.02, 0.08, 0.4], (150, 1))
    fingerprints = np.packbits(bits, axis=1)
    first, second = np.array(list(combinations(range(150), 2))).T
    words, adjacency = fingerprints.view(np.uint64).reshape(150, 4, -1), np.zeros((150, 150), bool)
    adjacency[first, second] = match_fingerprints(words[first], words[second])
    group_count, expected = connected_components(adjacency)
    actual = group_near_duplicates(map(bytes, fingerprints))
    assert np.unique(actual, return_inverse=True)[1].tolist() == expected.tolist()
    assert 60 < group_count < 130


@pytest.fixture
def leaky_manifest(study, clips):
    """The corpus with random labels, and a modified copy of each clip under another speaker."""
    transforms = list(TRANSFORMS.values())
    for index, clip in enumerate(clips):
        write_wav(Path(f"copy_{index:02}.wav"), transforms[index % 4](clip))
    labels = np.random.default_rng(0).permutation(np.tile(list("abcd"), 9))
    originals = pl.read_csv("manifest.csv").with_columns(label=labels)
    copies = originals.with_columns(path="copy_" + pl.col("path"), speaker="x" + pl.col("speaker"))
    return pl.concat([originals, copies])


def test_copies_are_excluded_from_each_folds_training_set(leaky_manifest):
    table = cryctl.extract(leaky_manifest, plugin="compare")
    for data in leaky_manifest, table, table.drop("acoustic_fingerprint"):
        [result] = cryctl.evaluate(data, plugin="svm").json()["results"]
        assert (result["clips"], result["near_duplicates"]) == (72, 72)
        assert result["metrics"]["uar"]["value"] < 0.45
    with pytest.raises(DataError, match="near-duplicates of its clips, fewer than two classes"):
        cryctl.evaluate(table.with_columns(fold=pl.int_range(72) // 36), plugin="svm")


def test_a_model_is_not_scored_on_copies_of_its_training_clips(leaky_manifest, run_cryctl):
    cryctl.train(leaky_manifest[:18], plugin="svm:cry", output="model.cry")
    leaky_manifest[36:].write_csv("copies.csv")
    [result] = cryctl.evaluate("copies.csv", model="model.cry").results
    assert (result.clips, result.near_duplicates) == (18, 18)
    assert Path(result.table["path"][0]).name == "copy_18.wav"
    assert "18 test clips" in run_cryctl("eval", "copies.csv", "--model", "model.cry").out
    with pytest.raises(DataError, match=r"Every labelled clip.*near-duplicate"):
        cryctl.evaluate(leaky_manifest[36:54], model="model.cry")


def test_distinct_real_cries_are_not_paired(corpora):
    clips = map(read_audio, (corpora / "corvin").rglob("*.flac"))
    assert len(set(group_near_duplicates(map(compute_acoustic_fingerprint, clips)))) == 194
