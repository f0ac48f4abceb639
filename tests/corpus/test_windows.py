from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cryctl.audio.samples import write_wav
from cryctl.corpus.windows import cut_windows
from cryctl.errors import UsageError


@pytest.fixture(scope="module")
def audio_path(tmp_path_factory):
    """Ten seconds of silence."""
    path = tmp_path_factory.mktemp("windows") / "night.wav"
    write_wav(path, np.zeros(160_000, np.float32))
    return str(path)


def cut_rows(path, rows, window, background=None, **columns):
    schema = {"start": pl.Float64, "end": pl.Float64, "label": pl.String}
    clips = pl.DataFrame(rows, schema, orient="row").with_columns(
        path=pl.lit(path), **{name: pl.Series(values) for name, values in columns.items()}
    )
    return cut_windows(clips, window=window, background=background).drop("path").rows()


def test_unannotated_time_is_background(audio_path):
    rows = [(1.5, 2.6, "cry"), (3.3, 4.9, "cry"), (8, 10.3, "laugh")]
    labels = [label for *_, label in cut_rows(audio_path, rows, 2, "other")]
    assert labels == ["other", "cry", "other", "other", "laugh"]


def test_empty_annotation_is_all_background(audio_path):
    assert cut_rows(audio_path, [(None, None, None)], 5, "other") == [
        (0, 5, "other"),
        (5, 10, "other"),
    ]


def test_without_a_background_only_annotated_time_is_cut(audio_path):
    rows = [(0, 0.5, "a"), (2, 3.5, "a"), (3.5, 7, "b"), (7.5, 10, None)]
    assert cut_rows(audio_path, rows, 2) == [
        (0, 0.5, "a"), (2, 4, "a"), (4, 6, "b"), (5, 7, "b"), (7.5, 9.5, None)
    ]  # fmt: skip


def test_whole_files_gain_times_and_no_label(audio_path):
    windows = cut_windows(pl.DataFrame({"path": [audio_path]}), window=4, background=None)
    assert windows.rows() == [(audio_path, 0, 4), (audio_path, 4, 8), (audio_path, 6, 10)]


def test_clips_of_two_speakers_are_not_merged(audio_path):
    windows = cut_rows(audio_path, [(0, 1, "a"), (1, 2, "a")], 2, speaker=["ann", "bo"])
    assert windows == [(0, 1, "a", "ann"), (1, 2, "a", "bo")]


def test_background_inherits_only_constant_columns_and_the_speaker(audio_path):
    columns = {"speaker": ["ann", "bo"], "note": ["loud", "soft"], "site": ["home", "home"]}
    windows = cut_rows(audio_path, [(0, 2.5, "cry"), (7.5, 10, "cry")], 2.5, "other", **columns)
    assert [window[2:] for window in windows] == [
        ("cry", "ann", "loud", "home"),
        ("other", "ann", None, "home"),
        ("other", "bo", None, "home"),
        ("cry", "bo", "soft", "home"),
    ]


def test_rarer_label_wins_a_tie(audio_path):
    windows = cut_rows(audio_path, [(0, 10, "noise"), (5, 10, "cry")], 5, "other")
    assert [label for *_, label in windows] == ["noise", "cry"]


def test_invalid_rows_are_passed_through(audio_path):
    assert cut_rows(audio_path, [(0, 2, "a"), (9, 15, "a")], 2) == [(9, 15, "a"), (0, 2, "a")]
    assert cut_rows("missing.wav", [(None, None, "a")], 2, "other") == [(None, None, "a")]


def test_short_event_labels_the_window_that_has_most_of_it(audio_path):
    rows = [(0.5, 0.8, "cry"), (3.8, 4.5, "cry"), (7.3, 8.5, "cry")]
    assert cut_rows(audio_path, rows, 2, "other") == [(0, 2, "cry"), (4, 6, "cry"), (6, 8, "cry")]


def test_unlabelled_event_is_not_background(audio_path):
    assert cut_rows(audio_path, [(1, 1.2, None)], 5, "other") == [(0, 5, None), (5, 10, "other")]


@pytest.mark.parametrize(
    ("background", "expected"),
    [("other", [(1, 3, "cry"), (3, 5, "other"), (8, 9, "other")]), (None, [(1, 3, "cry")])],
)
def test_only_the_coverage_is_cut(audio_path, background, expected):
    clips = pl.DataFrame({"path": audio_path, "start": [0.0, 6], "end": [3.0, 7], "label": "cry"})
    coverage = {audio_path: np.array([[1.0, 5], [8, 9]])}
    windows = cut_windows(clips, window=2, background=background, coverage=coverage)
    assert windows.drop("path").rows() == expected


@given(st.lists(st.sampled_from(["cry", "laugh", "other", None]), min_size=20, max_size=20))
def test_labels_match_a_reference_vote_count(audio_path, half_seconds):
    rows = [(i / 2, i / 2 + 0.5, label) for i, label in enumerate(half_seconds) if label]
    windows = cut_rows(audio_path, rows or [(None, None, None)], 2.5, "other")
    assert len(windows) == 4
    for index, (*_, label) in enumerate(windows):
        votes = Counter(vote or "other" for vote in half_seconds[5 * index : 5 * index + 5])
        # Every event here is shorter than half a window.
        assert (label == "other") == (set(votes) == {"other"})
        if max(votes.values()) > votes["other"]:
            assert votes[label] == max(votes.values())


@pytest.mark.parametrize(("window", "background"), [(0, None), (np.nan, None), (2, "Cry"), (2, "")])
def test_invalid_options_are_rejected(audio_path, window, background):
    with pytest.raises(UsageError):
        cut_rows(audio_path, [(0, 1, "cry")], window, background)
