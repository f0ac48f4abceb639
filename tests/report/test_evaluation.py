import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import cryctl
from cryctl.plugin.contracts import Predictions, Region, Stream
from cryctl.report import curves
from cryctl.report.evaluation import write_evaluation_report
from tests.report.pages import AWKWARD, Page

PREDICTIONS = pl.DataFrame(
    {
        "path": [f"/home/private/study/{n}.wav" for n in range(7)],
        "speaker": ["ann", "ann", "ann", "bo", "bo", "bo", "bo"],
        "label": ["calm", "calm", "cry", None, "calm", "cry", "cry"],
        "p_calm": [0.9, 0.8, 0.3, 0.5, 0.4, 0.95, 0.1],
        "p_cry": [0.1, 0.2, 0.7, 0.5, 0.6, 0.05, 0.9],
    }
)


@pytest.fixture
def render_report(tmp_path):
    def render_table(table, **options):
        cryctl.evaluate(table, report=tmp_path / "report.html", **options)
        return Page(tmp_path / "report.html")

    return render_table


def test_the_page_holds_the_scores_speakers_and_errors(render_report):
    page = render_report(PREDICTIONS, command="cryctl eval 'a<b>.csv'")
    assert "UAR 66.7 %" in page.text
    assert ["calm", "2", "1", "66.7"] in page.rows
    assert page.rows.index(["bo", "3", "25.0", "33.3"]) + 1 == page.rows.index(
        ["ann", "3", "100.0", "100.0"]
    )
    assert page.rows[-2:] == [
        ["5.wav", "bo", "cry", "calm", "95.0"],
        ["4.wav", "bo", "calm", "cry", "60.0"],
    ]
    assert page.values("aria-label") == ["ROC curves", "Reliability curve", "Speakers by accuracy"]
    assert "cryctl eval 'a<b>.csv'" in page.texts
    assert f"cryctl {cryctl.__version__}" in page.text
    assert "private" not in page.html
    assert render_report(PREDICTIONS, command="cryctl eval 'a<b>.csv'").html == page.html


def test_a_comparison_keeps_users_text_as_text(render_report):
    clips = pl.DataFrame({"label": AWKWARD, "speaker": AWKWARD, "path": AWKWARD})
    correct = clips.with_columns(predicted="label", plugin=pl.lit(AWKWARD[0]))
    incorrect = clips.with_columns(predicted=pl.lit(AWKWARD[1]), plugin=pl.lit("worse"))
    page = render_report(pl.concat([incorrect, correct]))
    assert set(AWKWARD) <= set(page.texts)
    assert f"Best {AWKWARD[0]}" in page.text
    assert "worse −75.0" in page.text
    assert "ROC curves" not in page.values("aria-label")


def test_one_speaker_and_one_true_class(render_report):
    page = render_report(PREDICTIONS[:2].with_columns(predicted="label"))
    assert "One speaker gives no interval" in page.text
    assert "There are none." in page.texts


def test_too_many_classes_for_a_matrix_are_listed(render_report):
    labels = [f"c{n}" for n in range(60)]
    table = pl.DataFrame({"label": labels, "predicted": ["c1", *labels[1:]], "speaker": "ann"})
    assert ["c0", "c1", "1"] in render_report(table).rows


def test_filters_are_drawn_by_stream(tmp_path):
    bands = Stream("sones", ("a", "b", "c"), hop=160, bands_hz=(50, 440, 3000))
    regions = [Region("sones", 0, 1, 0.02, -2), Region("sones", 2, 2, 0.5, 1)]
    weights = curves.compute_region_weights(bands, regions, curves.compute_duration_edges(regions))
    assert weights[:, [0, -1]].tolist() == [[1, 0], [1, 0], [0, 1]]

    evaluation = cryctl.evaluate(PREDICTIONS.drop("speaker"))
    [result] = evaluation.results
    results = [replace(result, streams=[bands], regions=regions)]
    write_evaluation_report(replace(evaluation, results=results), tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert "2 filters, 100 % of their weight" in page.texts
    assert {"440", "Hz", "500"} <= set(page.chart_texts)


def test_roc_areas_match_scikit_learn_with_ties():
    generator = np.random.default_rng(0)
    labels, probabilities = (
        generator.integers(3, size=200),
        generator.dirichlet([1, 1, 1], 200).round(1),
    )
    predictions = Predictions(labels, probabilities.argmax(axis=1), probabilities)
    for target in range(3):
        expected = roc_auc_score(labels == target, probabilities[:, target])
        assert curves.RocCurve.from_predictions(predictions, target).area == pytest.approx(expected)


def test_reliability_compares_confidence_with_accuracy():
    probabilities = np.array([[1, 0], [0.9, 0.1], [0.35, 0.65], [0.35, 0.65]])
    bins = curves.ReliabilityCurve.from_predictions(
        Predictions(np.array([0, 1, 1, 1]), probabilities.argmax(axis=1), probabilities)
    )
    assert bins.confidence == pytest.approx([0.65, 0.95])
    assert bins.accuracy.tolist() == [1, 0.5]
    assert bins.calibration_error == pytest.approx((0.35 + 0.45) / 2)


def test_a_missing_extra_gives_the_install_line(render_report, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(cryctl.CryctlError, match=r"pip install .*\[report\]"):
        render_report(PREDICTIONS)
