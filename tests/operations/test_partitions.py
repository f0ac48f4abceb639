from pathlib import Path

import polars as pl
import pytest

import cryctl
from cryctl import DataError, UsageError
from tests.experiment_data import get_probabilities, make_feature_table, swap_labels

PARTITIONS = {"s0": "Train", "s1": "train", "s2": "train", "s3": "dev", "s4": "test", "s5": "test"}
TABLE = make_feature_table().with_columns(partition=pl.col("speaker").replace(PARTITIONS))
IS_DEVEL, IS_TEST = pl.col("partition") == "dev", pl.col("partition") == "test"
OPTIONS = {"plugin": "svm", "features": "f*"}


@pytest.mark.parametrize("options", [{}, {"calibrate": True, "tune": {"select": [2, "all"]}}])
def test_devel_is_scored_from_train_and_test_from_both(options):
    devel, test = cryctl.evaluate(TABLE, **OPTIONS, **options).results
    assert [(r.json()["partition"], r.clips) for r in (devel, test)] == [
        ("devel", 12),
        ("test", 24),
    ]
    for result, is_scored, is_trained in (
        (devel, IS_DEVEL, ~IS_DEVEL & ~IS_TEST),
        (test, IS_TEST, ~IS_TEST),
    ):
        model = cryctl.train(TABLE.filter(is_trained), **OPTIONS, **options)
        expected = cryctl.predict(TABLE.filter(is_scored), model=model)
        assert get_probabilities(result.table) == pytest.approx(get_probabilities(expected))


def test_test_labels_change_no_prediction_and_may_be_missing():
    options = OPTIONS | {"calibrate": True}
    expected = get_probabilities(cryctl.evaluate(TABLE, **options).predictions)
    relabelled = cryctl.evaluate(swap_labels(TABLE, IS_TEST), **options)
    hidden = TABLE.with_columns(label=pl.when(IS_TEST).then(pl.lit("?")).otherwise("label"))
    unlabelled = cryctl.evaluate(hidden, **options)
    assert [result.partition for result in unlabelled.results] == ["devel"]
    assert (get_probabilities(relabelled.predictions) == expected).all()
    assert (get_probabilities(unlabelled.predictions) == expected).all()


def test_an_unlabelled_test_partition_alone_is_predicted(tmp_path, run_cryctl):
    table = TABLE.filter(~IS_DEVEL).with_columns(label=pl.when(~IS_TEST).then("label"))
    table.write_csv(data := tmp_path / "data.csv")
    output = tmp_path / "out.csv"
    completed = run_cryctl("eval", data, "--plugin", "svm:f*", "--predictions", output)
    assert (completed.status, completed.out) == (0, "")
    assert pl.read_csv(output)["predicted"].count() == 24


@pytest.mark.parametrize("cv", ["auto", "fold"])
def test_a_fold_column_of_partition_names_does_not_train_on_test(cv):
    table = TABLE.with_columns(fold=pl.col("partition").str.to_lowercase()).drop("partition")
    evaluation = cryctl.evaluate(table, cv=cv, **OPTIONS)
    assert evaluation.json() == cryctl.evaluate(TABLE, **OPTIONS).json()


def test_train_and_cross_validation_exclude_the_test_partition():
    model = cryctl.train(TABLE, **OPTIONS)
    assert model.provenance.clips == {"calm": 24, "cry": 24}
    assert cryctl.evaluate(TABLE, cv="loso", **OPTIONS).results[0].speakers == 4
    [result] = cryctl.evaluate(TABLE, model=model).results
    expected = cryctl.evaluate(TABLE, **OPTIONS).results[1]
    assert (result.partition, result.confusion) == ("test", expected.confusion)
    unlabelled = TABLE.with_columns(label=pl.when(~IS_TEST).then("label"))
    on_devel = cryctl.evaluate(unlabelled, model=cryctl.train(TABLE[:36], **OPTIONS))
    assert [result.partition for result in on_devel.results] == ["devel"]
    assert on_devel.predictions.height == 36
    with pytest.raises(DataError, match="only the test partition"):
        cryctl.train(TABLE.filter(IS_TEST), **OPTIONS)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.with_columns(pl.col("speaker").replace("s5", "s0")), "split a speaker.*s0"),
        (TABLE.with_columns(pl.col("partition").replace("dev", "extra")), "is 'extra'; expected"),
        (TABLE.with_columns(pl.col("partition").replace("dev", None)), "is empty; expected"),
        (TABLE.drop("partition"), "has no partitions"),
    ],
)
def test_invalid_partitions_are_refused(table, message):
    with pytest.raises(DataError, match=message):
        cryctl.evaluate(table, cv="partition", **OPTIONS)


def test_partitions_need_no_speakers():
    results = cryctl.evaluate(TABLE.drop("speaker"), **OPTIONS).results
    assert [result.clips for result in results] == [12, 24]


def test_saved_predictions_are_scored_by_plugin_and_partition(tmp_path):
    saved, report = tmp_path / "saved.csv", tmp_path / "report.html"
    original = cryctl.evaluate(TABLE, plugin=["svm:f0", "svm:f*"], predictions=saved, report=report)
    assert [(r.name, r.metrics, r.difference) for r in cryctl.evaluate(saved).results] == [
        (r.name, r.metrics, r.difference) for r in original.results
    ]
    assert [result.partition for result in original.results] == ["devel"] * 2 + ["test"] * 2
    assert all(f"Scores on {name}" in report.read_text() for name in ("devel", "test"))


def test_several_data_form_one_corpus(tmp_path, monkeypatch, run_cryctl):
    monkeypatch.chdir(tmp_path)
    files = {"train.csv": ~IS_DEVEL & ~IS_TEST, "my_devel.csv": IS_DEVEL, "test.csv": IS_TEST}
    for name, condition in files.items():
        TABLE.filter(condition).drop("partition").write_csv(name)
    arguments = ("--plugin", "svm", "--features", "f*", "--json")
    for cv, table in ("partition", TABLE), ("auto", TABLE.drop("partition")):
        actual = run_cryctl("eval", *files, "--cv", cv, *arguments).json()
        assert actual == cryctl.evaluate(table, **OPTIONS).json()
    assert run_cryctl("train", "train.csv", "my_devel.csv", *arguments).json()["speakers"] == 4
    with pytest.raises(DataError, match="'s0' and 'S0'"):
        cryctl.train(
            [TABLE[:6], TABLE[6:].with_columns(pl.col("speaker").str.to_uppercase())], **OPTIONS
        )


def test_the_compare_challenge_layout_is_read_as_it_is(study, run_cryctl):
    Path("wav").mkdir()
    Path("lab").mkdir()
    rows = ["file_name,label"]
    for index, (path, label, _) in enumerate(pl.read_csv("manifest.csv").rows()):
        partition = ("train", "train", "devel", "test")[index // 9]
        Path(path).rename(f"wav/{partition}_{index:04}.wav")
        rows.append(f"{partition}_{index:04}.wav,{'?' if partition == 'test' else label}")
    Path("lab/labels.csv").write_text("\n".join(rows))
    arguments = ("--plugin", "svm:cry", "--predictions", "out.csv", "--json")
    [result] = run_cryctl("eval", "lab/labels.csv", *arguments).json()["results"]
    assert (result["partition"], result["clips"]) == ("devel", 9)
    assert pl.read_csv("out.csv")["partition"].to_list() == ["devel"] * 9 + ["test"] * 9


def test_target_names_the_class_column(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plain = make_feature_table()
    table = plain.with_columns(state="label", label=pl.int_range(pl.len()) % 3)
    expected = cryctl.evaluate(plain, **OPTIONS).json()
    assert cryctl.evaluate(table, target="state", plugin="svm", features="*").json() == expected
    cryctl.train(table, target="state", output="model.cry", **OPTIONS)
    assert cryctl.evaluate(table).json() == expected
    assert cryctl.evaluate(plain).json() == expected
    with pytest.raises(DataError, match="'calm' and 'Calm'"):
        cryctl.evaluate(pl.concat([table, table[:1].with_columns(state=pl.lit("Calm"))]))
    with pytest.raises(UsageError, match="--target state cannot be used with"):
        cryctl.train(table, target="state", columns={"label": "speaker"}, **OPTIONS)


@pytest.mark.parametrize("step", [1, 0.25])
def test_a_numeric_column_with_many_values_is_no_class(step):
    table = make_feature_table().with_columns(age=18 + step * (pl.int_range(pl.len()) % 62))
    with pytest.raises(DataError, match="62 distinct numbers, from 18 to"):
        cryctl.train(table, target="age", **OPTIONS)
    binned = table.with_columns(pl.col("age") // 10)
    assert len(cryctl.train(binned, target="age", **OPTIONS).classes) == binned["age"].n_unique()
