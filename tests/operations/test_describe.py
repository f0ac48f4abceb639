import json
import shutil
import sys
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import cryctl
from cryctl.audio.samples import write_wav
from cryctl.cli import app
from cryctl.description.typical import find_typical_rows
from cryctl.extractors.cry import PAPER_MEASURES
from tests.report.pages import AWKWARD, Page
from tests.synthetic_cries import synthesise_noise, synthesise_tone


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Four synthetic infants, whose pain cries are 200 Hz higher; each clip lasts a second."""
    directory = tmp_path_factory.mktemp("private")
    rng, rows = np.random.default_rng(0), []
    for index in range(16):
        infant, pain = index // 4, index % 2
        hz = 400 + 20 * infant + 200 * pain + rng.normal(0, 5)
        write_wav(
            directory / f"{index}.wav",
            np.concatenate([synthesise_noise(0.4), synthesise_tone(hz, 0.6)]),
        )
        label = ("calm", "pain")[pain]
        rows.append((f"{index}.wav", label, f"0{infant}", 8 + 2 * infant, AWKWARD[index % 4]))
    columns = ["path", "label", "speaker", "weeks", "note"]
    pl.DataFrame(rows, columns, orient="row").write_csv(directory / "manifest.csv")
    return directory


def invoke_describe(*arguments):
    result = CliRunner().invoke(app, ["describe", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0
    return result


def test_json_holds_the_composition_the_measures_and_the_tests(directory):
    actual = json.loads(invoke_describe(directory, "--json").stdout)
    assert (actual["clips"], actual["speakers"], actual["by"]) == (16, 4, "label")
    minutes = pytest.approx(8 / 60)
    assert actual["by_class"][1] == {"label": "pain", "clips": 8, "minutes": minutes, "speakers": 4}
    assert [(row["speaker"], row["clips"]) for row in actual["by_speaker"]][-1] == ("03", 4)
    pitch = [group["measures"]["f0_median_hz"]["median"] for group in actual["groups"]]
    assert pitch == pytest.approx([430, 630], abs=8)
    test = actual["tests"]["f0_median_hz"]
    assert test["p"] < 1e-6
    smallest = min(actual["tests"].values(), key=lambda other: other["p"])
    assert smallest["p_holm"] == pytest.approx(len(actual["tests"]) * smallest["p"], abs=0)
    assert test["pairs"][0]["low"] < 200 < test["pairs"][0]["high"]
    assert actual["groups"][0]["measures"]["pause_s"]["median"] is None


def test_any_column_gives_the_groups(directory):
    result = invoke_describe(directory, "--by", "Weeks")
    lines = [line.split() for line in result.stdout.splitlines()]
    assert ["all", "16", "0.3", "4"] in lines
    assert [line[0] for line in lines if len(line) == 7][:5] == ["weeks", "8", "10", "12", "14"]
    assert "too few speakers" in result.stderr
    assert cryctl.describe(directory, by="path").groups["group"][0] == "0.wav"
    with pytest.raises(cryctl.UsageError, match="Did you mean 'weeks'"):
        cryctl.describe(directory, by="week")


def test_the_report_draws_every_measure_and_a_cry_of_each_group(directory, tmp_path):
    invoke_describe(directory, "--by", "note", "--report", tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    charts = page.values("aria-label")
    assert charts[:6] == [f"Box plots: {measure.title}" for measure in PAPER_MEASURES]
    assert charts.count("Spectrogram") == 4
    assert set(AWKWARD[1:]) <= set(page.chart_texts)
    assert AWKWARD[0] in page.texts
    assert str(directory) not in page.html


def test_a_feature_table_needs_no_audio(directory, tmp_path):
    copy = shutil.copytree(directory, tmp_path / "copy")
    cryctl.extract(copy, plugin="cry", output=tmp_path / "cry.parquet")
    shutil.rmtree(copy)
    table = pl.read_parquet(tmp_path / "cry.parquet").drop("speaker")
    description = cryctl.describe(table, report=tmp_path / "page.html")
    assert description.clips["f0_median_hz"].equals(
        cryctl.describe(directory, by="speaker").clips["f0_median_hz"]
    )
    assert not description.tests
    assert "--speaker REGEX" in description.notes[-1]
    assert "need the audio" in Page(tmp_path / "page.html").text


def test_silence_is_omitted_rather_than_counted_as_zero(tmp_path):
    description = cryctl.describe([synthesise_tone(500), synthesise_noise(1)])
    assert description.clips["f0_median_hz"].to_list() == [pytest.approx(500, abs=1), None]
    assert description.clips["energy_dbfs"][1] is None
    assert "1 of 2" in description.notes[0]
    cryctl.describe(synthesise_noise(0.001), report=tmp_path / "page.html")
    assert Page(tmp_path / "page.html").values("aria-label") == ["Box plots: Cries", "Spectrogram"]


def test_low_voices_get_a_note_about_the_pitch_floor():
    assert "cry.floor_hz=75" in cryctl.describe(synthesise_tone(160)).notes[0]
    adult = cryctl.describe(synthesise_tone(100), settings={"cry.floor_hz": 75})
    assert adult.clips["f0_median_hz"].item() == pytest.approx(100, rel=0.01)


def test_without_statsmodels_the_measures_come_with_the_install_line(directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "statsmodels", None)
    description = cryctl.describe(directory)
    assert description.groups.height == 2
    assert "[report]" in description.notes[-1]


def test_the_report_never_replaces_an_input(directory):
    with pytest.raises(cryctl.UsageError, match="HTML file name"):
        cryctl.describe(directory, report=directory / "manifest.csv")


def test_the_typical_clip_is_the_middle_one():
    values = {measure.column: [9.0, 1, 5, None, 2, 3] for measure in PAPER_MEASURES}
    clips = pl.DataFrame({"group": [*"aaaa", None, None], **values})
    assert find_typical_rows(clips, PAPER_MEASURES) == {"a": 2, None: 4}


def test_groups_that_differ_only_in_case_are_refused(directory):
    clips = pl.DataFrame(
        {"path": [str(directory / f"{n}.wav") for n in (0, 1)], "sex": ["F", "f "]}
    )
    with pytest.raises(cryctl.DataError, match="'F' and 'f' differ only in case"):
        cryctl.describe(clips, by="sex")


def test_several_columns_give_combined_groups_an_effect_and_a_slope(directory, tmp_path):
    result = invoke_describe(directory, "--by", "label", "--by", "weeks", "--json", "-o", tmp_path)
    actual = json.loads(result.stdout)
    assert [group["group"] for group in actual["groups"]][3:5] == ["calm, 14", "pain, 8"]
    assert actual["groups"][4]["values"] == {"label": "pain", "weeks": "8"}
    slope = actual["slopes"]["weeks"]["f0_median_hz"]
    assert slope["low"] < 10 < slope["high"] < 15
    assert actual["effects"]["label"]["f0_median_hz"]["p"] < 1e-3
    assert not actual["tests"]  # The label varies within the speakers, and the age between them.
    is_pitch = pl.col("measure") == "f0_median_hz"
    assert pl.read_csv(tmp_path / "slopes.csv").filter(is_pitch)["slope"].item() == slope["slope"]
    groups = pl.read_csv(tmp_path / "groups.csv")
    assert groups.filter(is_pitch, label="pain", weeks=14)["mean"].item() == pytest.approx(
        660, 0.02
    )
    assert groups.filter(measure="pause_s")["median"].null_count() == 8
    clips = pl.read_csv(tmp_path / "clips.csv")
    assert (clips["pause_s"].null_count(), clips["weeks"][-1]) == (16, 14)


def test_figures_are_valid_svg_files_whatever_the_groups_are_named(directory, tmp_path):
    clips = cryctl.describe(directory, by="speaker").clips.head(3)
    clips = clips.select("path", "speaker", note=pl.Series(["../a", "..:a", "<b>\x01"]), hz=1.5)
    cryctl.describe(clips, by="note", features="hz", figures=tmp_path / "figures")
    names = {path.name for path in tmp_path.rglob("*.svg")}
    assert names == {"hz.svg", *(f"spectrogram_{end}.svg" for end in ("_a", "_a-2", "_b_"))}
    texts = [
        text.strip() for text in ElementTree.parse(tmp_path / "figures/hz.svg").getroot().itertext()
    ]
    assert {"hz", "../a", "<b>"} <= set(texts)


def test_each_single_cry_gets_a_row_with_its_time_in_the_recording(tmp_path):
    pause, cry = synthesise_noise(1), synthesise_tone(500, 0.5)
    write_wav(tmp_path / "night.wav", np.concatenate([pause, cry, pause, cry, pause, cry, pause]))
    (tmp_path / "events.csv").write_text(
        "path,start,end,label,time,age\n"
        "night.wav,3.5,5,cry,2026-03-15T00:00:02.500+01:00,6\n"
        "night.wav,0.5,3.5,cry,2026-03-14T23:59:59.500+01:00,6\n"
    )
    description = cryctl.describe(tmp_path / "events.csv", by="date", cries=tmp_path / "cries.csv")
    assert description.groups["group"].to_list() == ["2026-03-14", "2026-03-15"]
    cries = pl.read_csv(tmp_path / "cries.csv")
    assert cries["path", "clip", "age"].rows() == [("night.wav", clip, 6) for clip in (0, 1, 1)]
    assert cries["start"].to_list() == pytest.approx([4, 1, 2.5], abs=0.03)
    assert cries["pause_s"].to_list() == [None, pytest.approx(1, abs=0.06), None]
    assert cries["f0_median_hz"].to_list() == pytest.approx([500] * 3, rel=0.01)
    assert cries["time"][2].startswith("2026-03-15T00:00:01.4")
    assert "cry_count" not in cries.columns


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "compare"}, "at most 100"),
        ({"features": "spectrogram"}, "expected 1"),
        ({"features": "weeks", "cries": True}, "has none"),
        ({"output": "tables.docx"}, "suffix"),
        ({"figures": "figure.svg"}, "expected a directory"),
    ],
)
def test_invalid_arguments_are_refused(directory, options, message):
    with pytest.raises(cryctl.UsageError, match=message):
        cryctl.describe(directory, **options)
