import ntpath
from pathlib import Path
from unittest import mock

import pytest

from cryctl.annotations import read_annotations
from cryctl.annotations.reading import AnnotationReader
from cryctl.errors import DataError
from cryctl.tables import paths
from tests.annotations.helpers import list_rows, read_segments, write_file

pytestmark = pytest.mark.usefixtures("recordings")


def write_eaf(name, times, tiers, media=""):
    """An annotation is ``(start slot, end slot, value)`` or ``(parent identifier, value)``."""
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{index}" ' + ("/>" if ms is None else f'TIME_VALUE="{ms}"/>')
        for index, ms in enumerate(times)
    )
    body = ""
    for tier, annotations in tiers.items():
        name_part, _, parent = tier.partition("<")
        body += f'<TIER TIER_ID="{name_part}"' + (f' PARENT_REF="{parent}">' if parent else ">")
        for index, (*target, value) in enumerate(annotations):
            if len(target) == 1:
                tag, link = "REF_ANNOTATION", f'ANNOTATION_REF="{target[0]}"'
            else:
                tag = "ALIGNABLE_ANNOTATION"
                link = 'TIME_SLOT_REF1="t{}" TIME_SLOT_REF2="t{}"'.format(*target)
            body += (
                f'<ANNOTATION><{tag} ANNOTATION_ID="{name_part}{index}" {link}>'
                f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></{tag}></ANNOTATION>"
            )
        body += "</TIER>"
    return write_file(
        name,
        f"<ANNOTATION_DOCUMENT><HEADER>{media}</HEADER><TIME_ORDER>{slots}</TIME_ORDER>{body}"
        "</ANNOTATION_DOCUMENT>",
    )


def format_media(url, origin=0):
    return f'<MEDIA_DESCRIPTOR MEDIA_URL="{url}" TIME_ORIGIN="{origin}"/>'


def test_dependent_and_blank_annotations():
    tiers = {
        "cry": [(0, 1, "")],
        "CHI": [(0, 1, "")],
        "vcm@CHI<CHI": [("CHI0", "Y")],
        "lex@CHI<vcm@CHI": [("vcm@CHI0", "")],
    }
    path = write_eaf(
        "a.eaf", [1000, 2000], tiers, format_media("http://example.invalid/a.wav", 100)
    )
    assert read_annotations(path).drop("path").rows() == [
        (1.1, 2.1, "cry", "cry"),
        (1.1, 2.1, "Y", "vcm@CHI"),
    ]


def test_unaligned_slots_divide_their_parent_evenly():
    # The child tier comes first, and another tier's slot lies among the unaligned ones.
    tiers = {
        "half<third": [(1, 5, "x"), (5, 3, "y")],
        "third<bout": [(0, 1, "a"), (1, 3, "b"), (3, 4, "c")],
        "bout": [(0, 4, "bout")],
        "other": [(2, 4, "door")],
    }
    path = write_eaf("a.eaf", [0, None, 500, None, 6000, None], tiers)
    assert read_segments(path)[:5] == [
        (2, 3, "x"),
        (3, 4, "y"),
        (0, 2, "a"),
        (2, 4, "b"),
        (4, 6, "c"),
    ]


def test_unaligned_slot_outside_a_chain_lies_between_its_neighbours():
    path = write_eaf("a.eaf", [1000, None, 3000, 4000], {"x": [(0, 1, "a"), (2, 3, "b")]})
    assert read_segments(path) == [(1, 2, "a"), (3, 4, "b")]


@pytest.mark.parametrize(
    ("name", "media", "expected"),
    [
        ("b.eaf", format_media("a.wav", 500) + format_media("b.wav", 250), ("b.wav", 1.25)),
        ("notes.eaf", format_media("gone.mp4", 500) + format_media("b.wav"), ("b.wav", 1)),
        ("notes.eaf", format_media("file:///C:/Users/x/b.wav"), ("b.wav", 1)),
        ("results/notes.eaf", format_media("../b.wav"), ("b.wav", 1)),
    ],
)
def test_media_is_chosen_with_its_own_origin(name, media, expected):
    path = write_eaf(name, [1000, 2000], {"x": [(0, 1, "cry")]}, media)
    assert list_rows(read_annotations(path))[0][:2] == expected


@pytest.mark.parametrize("suffix", ["", "_random"])
def test_aclew_code_tier_is_the_coverage(suffix):
    tiers = {
        "CHI": [(2, 3, "Y")],
        f"code{suffix}": [(1, 3, ""), (4, 5, "")],
        f"code_num{suffix}": [(1, 3, "1"), (4, 5, "2")],
        f"context{suffix}": [(0, 5, "")],
        f"on_off{suffix}": [(1, 3, "1000_3000")],
    }
    path = write_eaf("a.eaf", [0, 1000, 2000, 3000, 5000, 6000], tiers)
    annotations = AnnotationReader().read_segments(path)
    assert list_rows(annotations.table) == [("a.wav", 2, 3, "Y")]
    assert annotations.coverage[str(Path("a.wav").resolve())].tolist() == [[1, 3], [5, 6]]


def test_code_tier_with_labels_is_an_ordinary_tier():
    path = write_eaf("a.eaf", [0, 1000], {"code": [(0, 1, "cry")]})
    assert read_segments(path) == [(0, 1, "cry")]
    assert AnnotationReader().read_segments(path).coverage == {}


@pytest.mark.parametrize(
    ("times", "tiers", "message"),
    [
        ([0, 1], {"x": [("x1", "a"), ("x0", "b")]}, "undefined or cyclic"),
        ([0, 1], {"x": [(0, 7, "a")]}, "undefined TIME_SLOT"),
        ([None, None], {"x": [(0, 1, "a")]}, "no TIME_SLOT has a TIME_VALUE"),
    ],
)
def test_invalid_references_are_rejected(times, tiers, message):
    with pytest.raises(DataError, match=message):
        read_annotations(write_eaf("a.eaf", times, tiers))


def test_link_to_another_windows_drive_stays_absolute():
    with mock.patch.object(paths, "os", mock.Mock(path=ntpath, fspath=str)):
        assert paths.make_relative_path(r"D:\audio\a.wav", r"C:\study") == "D:/audio/a.wav"
        assert paths.make_relative_path(r"C:\audio\a.wav", r"C:\study") == "../audio/a.wav"
