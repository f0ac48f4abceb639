import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryctl import DataError
from cryctl.evaluation.folds import plan_folds, resolve_scheme
from cryctl.training.identity import identify_clips
from cryctl.training.splits import make_inner_splits


def make_identity(speaker_count, **columns):
    rows = range(4 * speaker_count)
    defaults = {
        "path": [f"{row}.wav" for row in rows],
        "label": ["ab"[row % 2] for row in rows],
        "speaker": [f"{row // 4:02}" for row in rows],
    }
    return identify_clips(
        pl.DataFrame({k: v for k, v in (defaults | columns).items() if v is not None})
    )


def assign_folds(identity, cv="auto", allow_seen=False):
    scheme = resolve_scheme(cv, identity)
    plan = plan_folds(identity, scheme, "clips.csv", seed=0, allow_seen=allow_seen)
    names = {row: fold.name for fold in plan.folds for row in fold.test}
    return pl.Series([names[row] for row in range(identity.height)])


@pytest.mark.parametrize(
    ("speakers", "cv", "count"), [(30, "auto", 30), (31, "auto", 10), (31, "loso", 31), (9, 3, 3)]
)
def test_folds_hold_whole_speakers(speakers, cv, count):
    table = make_identity(speakers).with_columns(fold=assign_folds(make_identity(speakers), cv))
    assert table["fold"].n_unique() == count
    assert table.n_unique(["speaker", "fold"]) == speakers
    sizes = table["fold"].value_counts()["count"]
    assert sizes.max() - sizes.min() <= 4


def test_the_fold_column_comes_first_but_may_not_split_a_speaker():
    assert assign_folds(make_identity(4, fold=list("1111111122222222"))).n_unique() == 2
    leaky = make_identity(4, fold=list("1111112222222222"))
    with pytest.raises(DataError, match=r"split a speaker.*01"):
        assign_folds(leaky)
    assert assign_folds(leaky, allow_seen=True).n_unique() == 2


def test_a_recording_is_never_split():
    with pytest.raises(DataError, match=r"split a recording.*long\.wav"):
        assign_folds(make_identity(2, path=["long.wav"] * 8))
    segments = make_identity(4, speaker=None, path=[f"{row // 4}.wav" for row in range(16)])
    assert (
        segments.with_columns(fold=assign_folds(segments, "files")).n_unique(["name", "fold"]) == 4
    )


def test_unknown_speakers_are_refused_with_a_resolution():
    with pytest.raises(DataError, match=r"--speaker REGEX.*--cv files"):
        assign_folds(make_identity(4, speaker=None))
    with pytest.raises(DataError, match=r"no speaker for 7\.wav"):
        assign_folds(make_identity(2, speaker=[*"aaaabbb", None]))


def test_a_fold_with_one_class_left_is_refused():
    with pytest.raises(DataError, match="fewer than two classes"):
        assign_folds(make_identity(2, label=list("aaaabbbb")))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5)), min_size=2, max_size=40))
def test_inner_splits_always_train_on_every_class(pairs):
    labels, speakers = np.array(pairs).T
    labels = np.unique(labels, return_inverse=True)[1]
    splits = make_inner_splits(labels, speakers, np.arange(len(labels)), 0)
    held_out = [row for _, test in splits for row in test]
    assert len(held_out) == len(set(held_out))
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(len(labels)))
        assert set(labels[train]) == set(labels)


def test_inner_splits_keep_speakers_whole_and_fall_back_on_recordings():
    labels, speakers, recordings = np.arange(48) % 2, np.arange(48) // 8, np.arange(48) // 4
    for train, test in make_inner_splits(labels, speakers, recordings, 0):
        assert not set(speakers[train]) & set(speakers[test])
    single_speaker_splits = make_inner_splits(labels, speakers * 0, recordings, 0)
    assert len(single_speaker_splits) == 4
    for train, test in single_speaker_splits:
        assert not set(recordings[train]) & set(recordings[test])
