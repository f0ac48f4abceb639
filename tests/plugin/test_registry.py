import textwrap

import pytest

import cryctl
from cryctl import PluginError
from cryctl.plugin.registry import get_registry

REGISTRATION = """
from dataclasses import dataclass
import numpy as np
import cryctl

@cryctl.hookimpl
def {hook}():
    return [cryctl.Component({name!r}, __name__ + ":Plugin", "A test.")]
"""
WRONG_SHAPE = """
class Plugin(cryctl.Extractor):
    def streams(self):
        return [cryctl.Stream("odd", ("a", "b"))]
    def extract(self, samples):
        return {result}
"""
WRONG_PROBABILITIES = """
class Plugin(cryctl.Classifier, cryctl.Model):
    streams = ("cry",)
    fit = restore = state = lambda self, *args: self
    def probabilities(self, features):
        return np.ones((len(features), 3))
"""


@pytest.fixture
def install_package(tmp_path, monkeypatch, request):
    """Installs the package ``cryctl-odd``, whose one module has the given source."""

    def install_package(source):
        module = f"odd_{abs(hash(request.node.name))}"
        (tmp_path / f"{module}.py").write_text(textwrap.dedent(source))
        (info := tmp_path / "cryctl_odd-1.dist-info").mkdir()
        (info / "METADATA").write_text("Name: cryctl-odd\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[cryctl]\nodd = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)
        get_registry.cache_clear()

    yield install_package
    get_registry.cache_clear()


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("import no_such_library", "No module named 'no_such_library'"),
        ("raise SystemExit('no licence')", "no licence"),
        (REGISTRATION.format(hook="cryctl_clasifiers", name="odd"), "cryctl_clasifiers"),
        (
            REGISTRATION.format(hook="cryctl_classifiers", name="svm"),
            "name that cryctl already uses",
        ),
        (
            REGISTRATION.format(hook="cryctl_extractors", name="mfcc"),
            "name that cryctl already uses",
        ),
    ],
    ids=["import", "exit", "hook", "name", "stream"],
)
def test_a_broken_package_is_named_and_the_rest_work(
    study, install_package, run_cryctl, source, problem
):
    install_package(source)
    result = run_cryctl("train")
    assert result.status == 0
    assert "cryctl-odd" in result.err and problem in result.err


@pytest.mark.parametrize(
    ("result", "problem"),
    [
        ("{'odd': np.zeros(3)}", r"shape \(3,\); expected \(2,\)"),
        ("{'odd': [np.nan, 1]}", "not finite"),
        ("{}", "no stream 'odd'"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_an_extractor_that_breaks_its_contract_is_named(study, install_package, result, problem):
    install_package(
        REGISTRATION.format(hook="cryctl_extractors", name="odd")
        + WRONG_SHAPE.format(result=result)
    )
    with pytest.raises(PluginError, match=f"cryctl-odd.*{problem}"):
        cryctl.extract(plugin="odd")


def test_a_classifier_that_breaks_its_contract_is_named(study, install_package):
    install_package(
        REGISTRATION.format(hook="cryctl_classifiers", name="odd") + WRONG_PROBABILITIES
    )
    with pytest.raises(PluginError, match=r"cryctl-odd.*sum to 1"):
        cryctl.evaluate(plugin="odd")


def test_a_package_registers_a_model_by_name(study, install_package, run_cryctl):
    cryctl.train(plugin="cart", output="trained.cry")
    path = f"Plugin = {str(study / 'trained.cry')!r}"
    install_package(REGISTRATION.format(hook="cryctl_models", name="odd") + path)
    assert [model["name"] for model in cryctl.plugins()["models"]][-1] == "odd"
    assert run_cryctl("inspect", "odd", "--json").json()["recipe"]["name"] == "cart"
