"""Blocks marked ``sh`` and ``python`` run in a small corpus; ``bash`` and ``py`` ones cannot."""

import inspect
import re
import runpy
import shlex
from annotationlib import Format
from itertools import compress, pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cryctl
from cryctl.audio.samples import read_audio, write_wav

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("plugins/*/README.md")])
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.M | re.S)
# The plugins' examples need their packages installed, and have tests of their own.
RUNNABLE = [
    page
    for page in PAGES
    if BLOCK.search(page.read_text()) and "plugins" not in str(page.relative_to(ROOT))
]


@pytest.fixture
def nights(study):
    """Each infant's clips as one recording, annotated and not."""
    for directory in "annotated", "recordings":
        (study / directory).mkdir()
    for (infant,), clips in pl.read_csv("manifest.csv").group_by("speaker", maintain_order=True):
        sounds = [read_audio(path) for path in clips["path"]]
        edges = pairwise(np.cumsum([0, *map(len, sounds)]) / cryctl.RATE)
        cries = compress(edges, clips["label"] == "crying")
        Path(f"annotated/{infant}.txt").write_text("".join(f"{a}\t{b}\tcry\n" for a, b in cries))
        for path in f"annotated/{infant}.wav", f"recordings/{infant}.wav", "night.wav":
            write_wav(Path(path), np.concatenate(sounds))


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_the_examples_run(nights, run_cryctl, page):
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, {})
            continue
        for line in code.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            result = run_cryctl(*arguments)
            assert (program, result.status) == ("cryctl", 0), f"{line}\n{result.err}"


@pytest.mark.parametrize("name", ["commands.md", "api.md"])
def test_the_generated_reference_is_current(name):
    generate = runpy.run_path(str(ROOT / "docs/reference.py"))["GENERATORS"][name]
    assert (ROOT / "docs" / name).read_text() == generate(), "run: make reference"


def test_every_parameter_of_a_public_function_is_documented():
    functions = filter(inspect.isfunction, (getattr(cryctl, name) for name in cryctl.__all__))
    undocumented = [
        f"{function.__name__}({name})"
        for function in functions
        for name, parameter in inspect.signature(
            function, annotation_format=Format.STRING
        ).parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD
        and not re.search(rf"^\s*(\w+, )*{name}(, \w+)*:", function.__doc__, re.M)
    ]
    assert undocumented == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
