import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cryctl
from cryctl import UsageError
from tests.experiment_data import SpyClassifier, get_probabilities, make_feature_table, swap_labels
from tests.report.pages import Page

TABLE = make_feature_table(column_count=100, separation=2.0)
IS_HELD_OUT = pl.col("speaker") == "s2"
OPTIONS = {"plugin": "svm", "features": "f*"}
GRID = {"svm.cost": [1e-3, 1.0], "select": ["all", 2]}


def test_each_fold_chooses_the_candidate_with_the_best_inner_score(tmp_path):
    [result] = cryctl.evaluate(TABLE, tune=GRID, report=tmp_path / "r.html", **OPTIONS).results
    tuning = result.json()["tuning"]
    assert tuning["candidates"][1] == {"svm.cost": 1e-3, "select": 2}
    assert [fold["fold"] for fold in tuning["folds"]] == [f"s{index}" for index in range(6)]
    for fold in tuning["folds"]:
        assert fold["chosen"]["select"] == 2
        assert fold["uar"][tuning["candidates"].index(fold["chosen"])] == max(fold["uar"])
    chosen = tuning["folds"][2]["chosen"]
    model = cryctl.train(
        TABLE.filter(~IS_HELD_OUT), select=2, settings={"svm.cost": chosen["svm.cost"]}, **OPTIONS
    )
    assert get_probabilities(result.table.filter(IS_HELD_OUT)) == pytest.approx(
        get_probabilities(cryctl.predict(TABLE.filter(IS_HELD_OUT), model=model))
    )
    charts = Page(tmp_path / "r.html").values("aria-label")
    assert {"Score against svm.cost", "Score against select"} <= set(charts)


def test_relabelling_a_test_speaker_changes_nothing_in_their_fold():
    original, relabelled = (
        cryctl.evaluate(table, tune=GRID, calibrate=True, **OPTIONS).results[0]
        for table in (TABLE, swap_labels(TABLE, IS_HELD_OUT))
    )
    assert original.tuning.folds["s2"] == relabelled.tuning.folds["s2"]
    assert original.tuning.folds["s1"] != relabelled.tuning.folds["s1"]
    expected, actual = (r.table.filter(IS_HELD_OUT).drop("label") for r in (original, relabelled))
    assert actual.equals(expected)


def test_candidates_share_label_free_preparation():
    spy = SpyClassifier()
    cryctl.evaluate(
        TABLE, plugin=spy.to_plugin(), features="f*", tune={"normalise": "none,personal"}
    )
    assert spy.prepared_counts == [TABLE.height] * 2
    assert len(spy.training_sets) == 6 * (4 * 2 + 1)


def test_the_recipe_of_a_tuned_model_is_tuned_again_in_each_fold(tmp_path, monkeypatch, run_cryctl):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("data.csv")
    trained = run_cryctl(
        "train", "data.csv", "--features", "f*", "--tune", "select=all,2", "--json"
    )
    assert trained.json()["recipe"]["select"] == 2
    assert "Tuning chose select=2" in trained.err
    assert "inner uar" in run_cryctl("eval", "data.csv").out
    assert "inner uar" not in run_cryctl("eval", "data.csv", "--select", "5").out


def test_compare_scores_each_value_separately():
    evaluation = cryctl.evaluate(
        TABLE,
        plugin=["svm", SpyClassifier().to_plugin()],
        features="f*",
        compare={"svm.cost": "1e-5,1"},
    )
    results = {result.plugin: result for result in evaluation.results}
    assert results.keys() == {"svm svm.cost=1e-5", "svm svm.cost=1", "spy"}
    expected = cryctl.evaluate(TABLE, settings={"svm.cost": 1}, **OPTIONS).predictions
    assert results["svm svm.cost=1"].table.equals(expected)


def test_a_list_valued_setting_is_separated_by_semicolons():
    grid = {"fusion.classifiers": "svm:f0,svm:f1;svm:f2,svm:f3"}
    model = cryctl.train(TABLE, plugin="fusion", tune=grid)
    assert [member.name for member in model.fitted.learner.members] == ["svm:f0", "svm:f1"]
    assert cryctl.predict(TABLE.select("f0", "f1"), model=model).height == TABLE.height


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tune": {"cost": [1, 2]}}, "expected CLASSIFIER.SETTING"),
        ({"tune": {"svm.cots": [1, 2]}}, "Did you mean 'cost'"),
        ({"tune": {"svm.cost": [1, -1]}}, "svm.cost must be"),
        ({"tune": {"svm.cost": 1}}, "expected two or more"),
        ({"tune": {"stbf.rounds": [1, 2]}}, "Cannot vary stbf.rounds"),
        ({"tune": {"select": "1,many"}}, "an integer or 'all'"),
        ({"tune": {"normalise": "global,local"}}, "normalisation 'local'"),
        ({"tune": {"select": range(1, 300)}}, "299 combinations"),
        ({"tune": {"select": [1, 2]}, "select": 3}, "another option also sets"),
        ({"compare": {"svm.cost": [1, 2]}, "settings": {"svm.cost": 3}}, "another option"),
        ({"compare": {"select": [1, 2]}, "tune": {"select": [3, 4]}}, "another option"),
    ],
    ids=str,
)
def test_an_invalid_grid_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        cryctl.evaluate(TABLE, **OPTIONS, **options)


def test_estimators_are_cross_validated_on_the_same_folds():
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    plugins = [pipeline, LogisticRegression(), LogisticRegression(fit_intercept=False), "svm"]
    evaluation = cryctl.evaluate(TABLE, plugin=plugins, features="f*", normalise="none")
    results = {result.plugin: result for result in evaluation.results}
    assert results.keys() == {"Pipeline", "LogisticRegression", "LogisticRegression 2", "svm"}
    expected = cross_val_predict(
        pipeline,
        TABLE.select("^f.*$").to_numpy(),
        TABLE["label"].to_numpy(),
        groups=TABLE["speaker"].to_numpy(),
        cv=LeaveOneGroupOut(),
        method="predict_proba",
    )
    assert get_probabilities(results["Pipeline"].table) == pytest.approx(expected, abs=1e-3)
    with pytest.raises(UsageError, match="expected one classifier's name"):
        cryctl.train(TABLE, plugin=pipeline, features="f*")
