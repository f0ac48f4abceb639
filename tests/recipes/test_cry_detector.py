import json
from collections import defaultdict
from dataclasses import asdict, replace

import numpy as np
import pytest
import soxr

from cryctl.classifiers.cnn.architecture import STRIDE
from cryctl.extractors.spectrogram import STREAM, Spectrogram
from cryctl.plugin.contracts import RATE

pytest.importorskip("jax")
soundfile = pytest.importorskip("soundfile")
from recipes.cry_detector import bank, categories, configuration, effects, sources  # noqa: E402
from recipes.cry_detector.bank import FrameLabel  # noqa: E402
from recipes.cry_detector.dataset import INDEX_NAME, SAMPLE_RATE, PreparedDataset, Recording  # noqa: E402
from recipes.cry_detector.remixes import Sound  # noqa: E402
from recipes.cry_detector.scenes import mix_sequence  # noqa: E402
from recipes.cry_detector.splice import splice_sounds  # noqa: E402

SPANS = np.array([[0.5, 1.3], [2.5, 3.4], [4.6, 5.5]])


@pytest.fixture(scope="module")
def beeps():
    """Three synthetic beeps in six seconds, which stand in for cries."""
    time = np.arange(6 * SAMPLE_RATE) / SAMPLE_RATE
    is_beep = ((SPANS[:, :1] <= time) & (time < SPANS[:, 1:])).any(axis=0)
    return Sound(
        (0.5 * np.sin(2 * np.pi * 500 * time) * is_beep).astype(np.float32), {"cry": SPANS}
    )


def test_recipe_spectrogram_matches_the_extractor():
    samples = np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE).astype(np.float32)
    expected = Spectrogram().extract(soxr.resample(samples, SAMPLE_RATE, RATE))[STREAM.name]
    assert effects.compute_levels(samples)[1:-1] == pytest.approx(expected[1:-1], abs=0.05)


def test_only_cries_are_labelled_as_crying(beeps):
    rng = np.random.default_rng(0)
    for category in configuration.BASE_STAGE.categories:
        levels, labels = bank.render_clip(rng, category, beeps)
        assert np.isfinite(levels).all()
        assert (labels == FrameLabel.CRY).any() == (category in categories.CRIES), category.name


@pytest.mark.parametrize("category", categories.CRIES, ids=lambda category: category.name)
def test_labels_follow_a_cry_through_augmentation(beeps, category):
    rng = np.random.default_rng(0)
    for _ in range(4):
        levels, labels = bank.render_clip(rng, category, beeps)
        power = (10 ** (levels.astype(float) / 10)).sum(axis=1)
        assert power[labels == FrameLabel.CRY].sum() > 0.8 * power.sum()
        assert (labels == FrameLabel.PAUSE).mean() > 0.1


def test_scenes_keep_labels_aligned_and_omit_test_recordings(beeps, tmp_path):
    soundfile.write(tmp_path / "beeps.wav", beeps.samples, SAMPLE_RATE)
    cry = Recording("", "beeps.wav", "phone_cry", "a", "train", 0, None, {"cry": SPANS.tolist()})
    recordings = [replace(cry, group="b", partition="test"), cry]
    (tmp_path / INDEX_NAME).write_text(json.dumps([asdict(one) for one in recordings]))
    clips = bank.load_bank(PreparedDataset(tmp_path), [replace(categories.CRIES[0], share=1)], 6)
    assert clips.recordings.tolist() == [1] * 6

    cdf = np.arange(1.0, 7)
    sequence = mix_sequence(clips, cdf, cdf, 0, 4096)
    peaks = np.asarray(sequence.frames)[STRIDE // 2 :: STRIDE].max(axis=1)
    labels, scenes = np.asarray(sequence.labels), np.asarray(sequence.scenes)
    contrasts = [
        np.median(peaks[is_cry]) - np.median(peaks[is_pause])
        for scene in np.unique(scenes)
        if (is_cry := (scenes == scene) & (labels == FrameLabel.CRY)).any()
        and (is_pause := (scenes == scene) & (labels == FrameLabel.PAUSE)).any()
    ]
    assert len(contrasts) > 8
    assert np.median(contrasts) > 12


def test_splice_locates_its_cries(beeps):
    splice = splice_sounds([beeps], [np.ones(SAMPLE_RATE, np.float32)])
    assert len(splice.cries) == 2 * len(SPANS)
    for start, end in np.round(splice.cries * SAMPLE_RATE).astype(int):
        inside = splice.samples[start:end].std()
        assert splice.samples[start - 200 : start].std() < 0.2 * inside
        assert splice.samples[end : end + 200].std() < 0.2 * inside


def test_homebank_trains_only_the_research_model():
    def list_sources(stage):
        return {source for category in stage.categories for source in category.sources}

    assert "homebank" in list_sources(configuration.HOMEBANK.stage)
    assert "homebank" not in list_sources(configuration.BASE_STAGE)
    assert "homebank" not in list_sources(configuration.CRY.stage)


def test_no_group_is_in_two_partitions(corpora):
    partitions = defaultdict(set)
    for recording in sources.list_corpus_recordings(corpora):
        partitions[recording.source.split("/")[0], recording.group].add(recording.partition)
    assert {len(each) for each in partitions.values()} == {1}
    assert set.union(*partitions.values()) == {"train", "validation", "test"}
