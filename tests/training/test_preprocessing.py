import numpy as np
import pytest
from scipy.stats import f_oneway, rankdata

from cryctl import Features, Stream
from cryctl.training.normalisation import MAX_Z_SCORE, Scaling, normalise_by_speaker
from cryctl.training.selection import Selection, compute_mean_ranks

GENERATOR = np.random.default_rng(0)
VALUES = (GENERATOR.normal(size=(600, 6)) * [1, 1e-6, 1e6, 1, 1, 0] + [0, 0, 0, 1e3, 0, 7]).astype(
    "f4"
)
STREAMS = (Stream("vector", tuple("abcdef")), Stream("frames", tuple("abcdef"), hop=160))


def compute_z_scores(values):
    values = values.astype(float)
    return (values - values.mean(axis=0)) / np.where(np.ptp(values, axis=0), values.std(axis=0), 1)


def test_scaling_matches_plain_z_scores():
    features = Features(STREAMS, {"vector": VALUES}, {"frames": np.split(VALUES, [1, 50])})
    scaled = Scaling.fit(features).transform(features, MAX_Z_SCORE)
    assert scaled.vectors["vector"] == pytest.approx(compute_z_scores(VALUES), abs=1e-3)
    assert np.vstack(scaled.frames["frames"]) == pytest.approx(compute_z_scores(VALUES), abs=1e-3)


def test_personal_scaling_uses_each_speakers_own_clips():
    features = Features(STREAMS, {"vector": VALUES[:12]}, {"frames": np.split(VALUES, 12)})
    scaled = normalise_by_speaker(features, np.tile([1, 0], 6), MAX_Z_SCORE)
    assert scaled.vectors["vector"][1::2] == pytest.approx(
        compute_z_scores(VALUES[1:12:2]), abs=1e-3
    )
    frames = np.vstack(features.frames["frames"][::2])
    assert np.vstack(scaled.frames["frames"][::2]) == pytest.approx(
        compute_z_scores(frames), abs=1e-3
    )


def test_ranks_are_averaged_over_the_speakers_that_have_two_classes():
    values = GENERATOR.normal(size=(36, 30)).astype("f4")
    speakers = np.arange(36) // 12
    labels = np.concatenate([np.arange(12) % 3, np.arange(12) % 2, np.zeros(12, int)])
    expected = [
        rankdata(
            -f_oneway(*(values[(speakers == speaker) & (labels == c)] for c in classes)).statistic
        )
        for speaker, classes in [(0, [0, 1, 2]), (1, [0, 1])]
    ]
    assert compute_mean_ranks(values, labels, speakers) == pytest.approx(np.mean(expected, axis=0))


@pytest.mark.parametrize(
    "speakers", [np.arange(40) // 10, np.arange(40)], ids=["four", "one per clip"]
)
def test_selection_spans_streams_and_drops_an_empty_one(speakers):
    labels, noise = np.arange(40) % 2, GENERATOR.normal(size=(2, 40, 3)).astype("f4")
    noise[1, :, 1] += 9 * labels
    streams = (Stream("noise", tuple("abc")), Stream("signal", tuple("def")))
    features = Features(streams, {"noise": noise[0], "signal": noise[1]})
    ranks = compute_mean_ranks(features.matrix(), labels, speakers)
    selected = Selection.from_ranks(streams, ranks, 1).transform(features)
    assert selected.streams == (Stream("signal", ("e",)),)
    assert selected.matrix()[:, 0].tolist() == noise[1, :, 1].tolist()


def test_z_scores_are_clipped_only_to_a_given_bound():
    scaling = Scaling.fit(Features(STREAMS[:1], {"vector": VALUES}))
    outlier = Features(STREAMS[:1], {"vector": np.float32([[4e4, -1, 0, 1e3, 0, 7]])})
    assert scaling.transform(outlier, 10).vectors["vector"][0, :2].tolist() == [10, -10]
    assert scaling.transform(outlier, None).vectors["vector"][0, 0] > 3e4
