"""Follows docs/plugins.md: its files are written out, and its commands are run."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

GUIDE = Path(__file__).parents[1] / "docs" / "plugins.md"


def install_package(directory):
    """Leave what pip would, without the network that a build backend needs."""
    project = tomllib.loads((directory / "pyproject.toml").read_text())["project"]
    name, version = project["name"], project["version"]
    record = directory / f"{name.replace('-', '_')}-{version}.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    points = (f"{key} = {target}\n" for key, target in project["entry-points"]["cryctl"].items())
    (record / "entry_points.txt").write_text("[cryctl]\n" + "".join(points))


def test_the_example_works(small_corpus, tmp_path):
    text = GUIDE.read_text(encoding="utf-8")
    for name, content in re.findall(r"^`(\S+)`\n\n```\w+\n(.*?)^```", text, re.M | re.S):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content, encoding="utf-8")
    install_package(tmp_path)
    (tmp_path / "corpus").symlink_to(small_corpus)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    printed = []
    _, commands = re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S)
    for line in commands.splitlines():
        command = [sys.executable, "-m", *shlex.split(line)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        printed.append(done.stdout)
    tested, settings, scores, _, predictions = printed
    assert "1 passed" in tested
    assert "frame_ms" in settings
    assert "svm:levels" in scores
    assert len(predictions.splitlines()) == 1 + 36
