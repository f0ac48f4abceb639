import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl.cli.printing import print_table


def test_the_three_commands(study, run_cryctl):
    Path("features.parquet").unlink()
    assert run_cryctl("extract").status == 0
    for audio in study.glob("*.wav"):
        audio.unlink()
    assert run_cryctl("train", "--plugin", "stbf").status == 0
    completed = run_cryctl("eval", "--metric", "uarmax", "--json")
    (result,) = completed.json()["results"]
    assert "recipe of model.cry: stbf" in completed.err
    assert [result[key] for key in ("plugin", "clips", "speakers", "folds")] == ["stbf", 36, 4, 4]
    assert result["classes"] == ["crying", "fussing", "neutral"]
    assert np.sum(result["confusion"], axis=1).tolist() == [12, 12, 12]
    uar, uarmax = result["metrics"]["uar"], result["metrics"]["uarmax"]
    assert 0.5 < uar["value"] <= uarmax["value"]
    assert uar["low"] <= uar["value"] <= uar["high"]
    assert uarmax["optimistic"]


def test_scores_are_printed_with_their_baselines(study, run_cryctl):
    text = run_cryctl("eval", "--plugin", "svm", "--plugin", "cart", "--metric", "uarmax").out
    for expected in ("uarmax (optimistic)", "chance", "33.3", "recall", "Ranked by uarmax"):
        assert expected in text


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("train --select 5 --select 6", 2, "'--select': it is given 2 times"),
        ("predict --model a.cry --model b.cry", 2, "given 2 times"),
        ("train -o a.cry --output b.cry", 2, "given 2 times"),
        ("train --plugin smv", 2, "Did you mean 'svm'?"),
        ("eval --metric urr", 2, "Did you mean 'uar'?"),
        ("train --set svm.cots=1", 2, "Did you mean 'cost'?"),
        ("train --set svm.cost=-1", 2, "svm.cost must be a number"),
        ("train --set svm.cost=nan", 2, "svm.cost must be a number"),
        ("train --set cost=1", 2, "PLUGIN.SETTING"),
        ("train --set svm.cost", 2, "PLUGIN.SETTING=VALUE"),
        ("train --set fusion.classifiers=svm,cart", 2, "does not configure"),
        ("train --preset papers", 2, "Did you mean 'paper'?"),
        ("train --features compar", 2, "Did you mean 'compare'?"),
        ("train --features compare_frames", 2, "svm cannot take compare_frames"),
        ("train --plugin stbf --select 5", 2, "takes only frame streams"),
        ("train --plugin fusion --set fusion.classifiers=svm,fusion", 2, "member of itself"),
        ("train --background other", 2, "needs --window"),
        ("train -o features.parquet", 2, "would overwrite the input"),
        ("train -o 00.wav/model.cry", 1, "Cannot write"),
        ("extract -o features.csv", 2, "cryctl export"),
        ("eval --cv 1", 2, "--cv is '1'"),
        ("eval --cv 5", 1, "need 5 speakers"),
        ("eval --cv files", 1, "would split a speaker"),
        ("eval --model model.cry --plugin svm", 2, "cannot be used with"),
        ("eval --events 00.wav --plugin svm", 2, "cannot be used with --events"),
        ("eval manifest.csv --predictions manifest.csv", 2, "would overwrite the input"),
        ("predict 00.wav", 1, "no model at model.cry"),
        ("predict --model 00.wav", 1, "not a cryctl model"),
        ("inspect absent.parquet", 1, "absent.parquet"),
        ("export features.parquet -o features.xlsx", 2, "suffix selects the format"),
    ],
)
def test_mistakes_are_explained(study, run_cryctl, arguments, status, message):
    before = sorted(study.iterdir())
    completed = run_cryctl(*arguments.split())
    assert (completed.status, completed.out) == (status, "")
    assert message in completed.err
    assert sorted(study.iterdir()) == before


def test_predict_pipes_csv_and_writes_paths_relative_to_the_output(study, run_cryctl):
    run_cryctl("train")
    piped = pl.read_csv(io.StringIO(run_cryctl("predict", "00.wav", "35.wav").out))
    assert piped.columns == ["path", "predicted", "p_crying", "p_fussing", "p_neutral"]
    from_table = cryctl.predict()[[0, 35]]
    assert piped["path"].to_list() == ["00.wav", "35.wav"]
    assert piped["predicted"].to_list() == from_table["predicted"].to_list()
    assert piped["p_crying"].to_list() == pytest.approx(from_table["p_crying"].to_list(), abs=1e-4)
    run_cryctl("predict", "-o", "out/answers.parquet")
    assert pl.read_parquet("out/answers.parquet")["path"][0] == "../00.wav"


def test_inspect_and_plugins(study, run_cryctl):
    run_cryctl("train", "--preset", "paper", "--select", "50")
    model = run_cryctl("inspect", "model.cry", "--json").json()
    assert model["recipe"]["classifier"]["settings"] == {"cost": 1e-5}
    assert "50 features" in run_cryctl("inspect", "model.cry").out
    assert "compare: 6373 values a clip" in run_cryctl("inspect", "features.parquet").out
    assert "svm.cost" in run_cryctl("plugins", "svm").out
    listing = run_cryctl("plugins", "--json").json()
    assert {"compare", "stbf", "uarmax"} <= {plugin["name"] for plugin in listing["plugins"]}


def test_version_and_completion(run_cryctl, monkeypatch):
    assert run_cryctl("--version").out == f"cryctl {cryctl.__version__}\n"
    environment = {
        "_CRYCTL_COMPLETE": "complete_bash",
        "COMP_WORDS": "cryctl ex",
        "COMP_CWORD": "1",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert sorted(run_cryctl().out.split()) == ["export", "extract"]


def list_imported_modules(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "cryctl", *arguments]
    completed = subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ)
    return {line.rpartition("|")[2].strip() for line in completed.stderr.splitlines()}


def test_help_and_predict_import_nothing_heavy(study):
    for_help = list_imported_modules("--help")
    assert "typer" in for_help
    assert not {"numpy", "polars", "rich", "pluggy"} & for_help
    cryctl.train(output="model.cry")
    assert not {"sklearn", "scipy", "jax", "onnxruntime"} & list_imported_modules(
        "predict", "00.wav"
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --plugin svm --plugin cart", "expected one"),
        ("export features.parquet -o network.onnx", "is a table"),
        ("train -o manifest.csv", "writes a model"),
    ],
)
def test_invalid_combinations_are_explained(study, run_cryctl, command, message):
    completed = run_cryctl(*command.split())
    assert (completed.status, message in completed.err) == (2, True)


def test_output_is_utf_8_in_any_locale(study):
    (study / "said.csv").write_text("label,predicted\n泣,泣\ncalm,calm\n", "utf-8")
    command = [sys.executable, "-m", "cryctl", "eval", "said.csv"]
    latin = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "泣" in subprocess.check_output(command, env=latin).decode()


def test_wildcards_expand_in_files_only_where_the_shell_does_not(study, run_cryctl, monkeypatch):
    monkeypatch.setattr("cryctl.cli.parsing._SHELL_EXPANDS_WILDCARDS", False)
    cryctl.export("features.parquet", "wide.csv", features="compare")
    assert run_cryctl("train", "wide.c?v", "--features", "*").status == 0
    assert run_cryctl("train", "--plugin", "svm:cry").status == 0
    assert len(run_cryctl("predict", "0[0-2].wav", "35.wav", "--json").json()["predictions"]) == 4


def test_a_plain_table_aligns_wide_characters_and_strips_escape_codes(capsys):
    print_table(["class", "total\nclips"], [["泣", 3], ["a\x1b[2J", None], ["short"]])
    lines = capsys.readouterr().out.splitlines()
    assert lines == ["       total", "class  clips", "─" * 12, "泣         3", "a [2J", "short"]
