import numpy as np
import pytest

from cryctl.audio.samples import read_audio, write_wav
from cryctl.corpus.clips import read_clips
from cryctl.errors import DataError, UsageError
from cryctl.operations.export_clips import export_clips

RAMP = np.arange(32_000, dtype=np.float32) / 32_768


@pytest.fixture
def export_rows(tmp_path):
    write_wav(tmp_path / "night.wav", RAMP)

    def run_export(*rows, directory="clips"):
        (tmp_path / "events.csv").write_text("\n".join(["path,start,end,label", *rows]))
        export_clips(tmp_path / "events.csv", tmp_path / directory)
        return read_clips(tmp_path / directory, keep_empty=True)

    return run_export


def test_directory_holds_the_clips_and_a_manifest(export_rows):
    clips = export_rows("night.wav,1.5,2,cry", "night.wav,0.25,1,laugh")
    assert clips["path"][0].endswith("/clips/night_00001.500_cry.wav")
    assert clips.select("label", "source", "source_start").row(1) == (
        "laugh",
        "../night.wav",
        "0.25",
    )
    assert np.array_equal(read_audio(clips["path"][0]), RAMP[24_000:])
    assert np.array_equal(read_audio(clips["path"][1]), RAMP[4_000:16_000])


def test_file_names_are_sanitised_and_distinct(export_rows, tmp_path):
    export_rows("night.wav,0,1,../../x", "night.wav,0,2,../../x", f"night.wav,0,1,{'é' * 300}")
    assert len(list((tmp_path / "clips").glob("night_*.wav"))) == 3


def test_no_events_give_no_clips(export_rows):
    assert export_rows().is_empty()
    assert export_rows("night.wav,,,").is_empty()


def test_bad_rows_are_reported_together(export_rows):
    with pytest.raises(DataError, match=r"(?s)row 2.*outside.*gone\.wav"):
        export_rows("night.wav,5,6,cry", "gone.wav,0,1,cry")


def test_foreign_manifest_is_not_replaced(export_rows, tmp_path):
    export_rows("night.wav,0,1,cry")
    assert len(export_rows("night.wav,0,1,cry", "night.wav,1,2,cry")) == 2
    (tmp_path / "clips" / "manifest.csv").write_text("path,label\na.wav,cry\n")
    with pytest.raises(UsageError, match="overwritten"):
        export_rows("night.wav,0,1,cry")


def test_recording_is_not_replaced_by_its_clip(export_rows):
    with pytest.raises(UsageError, match="overwrite the input"):
        export_rows("night.wav,,2,", directory=".")


def test_corrected_manifest_is_backed_up(export_rows, tmp_path):
    export_rows("night.wav,0,1,cry")
    manifest = tmp_path / "clips" / "manifest.csv"
    manifest.write_text(corrected := manifest.read_text().replace(",cry", ",laugh"))
    export_rows("night.wav,0,1,cry")
    assert [path.read_text() for path in manifest.parent.glob("*~")] == [corrected]
