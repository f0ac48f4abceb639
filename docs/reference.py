"""Generates ``commands.md`` from each command's help, and ``api.md`` from the docstrings."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from typer.testing import CliRunner

import cryctl
import cryctl.sklearn
import cryctl.testing
from cryctl.cli import app
from cryctl.corpus.options import ReadOptions

COMMANDS_INTRODUCTION = """# Commands

<!-- Generated from the help by `make reference`. -->

Results go to standard output, and progress and warnings to standard error. The exit status is 0 on
success, 1 for bad data and 2 for bad usage. The same input and seed give the same output, whatever
`--jobs` is."""

API_INTRODUCTION = """# Python API reference

<!-- Generated from the docstrings by `make reference`. -->

[Python](python.md) has an overview with examples. A function with `Unpack[ReadOptions]` in its
signature also takes the keyword arguments of [`ReadOptions`](#readoptions)."""


def generate_command_reference() -> str:
    sections = [COMMANDS_INTRODUCTION]
    for words in [[], *([command.name] for command in app.registered_commands)]:
        result = CliRunner().invoke(app, [*words, "--help"], prog_name="cryctl", terminal_width=100)
        sections.append(f"## {' '.join(['cryctl', *words])}\n\n```text\n{result.output}```")
    return "\n\n".join(sections) + "\n"


def generate_api_reference() -> str:
    public = [getattr(cryctl, name) for name in sorted(cryctl.__all__)]
    contracts = [item for item in public if ".plugin." in getattr(item, "__module__", "")]
    others = [item for item in public if item not in contracts]
    groups = {
        "Functions": [*filter(inspect.isfunction, others), ReadOptions],
        "Classes": list(filter(inspect.isclass, others)),
        "`cryctl.sklearn`": [getattr(cryctl.sklearn, name) for name in cryctl.sklearn.__all__],
        "Plugin contracts": [c for c in contracts if inspect.isclass(c) or inspect.isfunction(c)],
        "`cryctl.testing`": [getattr(cryctl.testing, name) for name in cryctl.testing.__all__],
    }
    sections = [API_INTRODUCTION]
    for title, items in groups.items():
        sections.append(f"## {title}")
        for item in items:
            node = ast.parse(textwrap.dedent(inspect.getsource(item))).body[0]
            describe = describe_class if inspect.isclass(item) else describe_function
            sections += [f"### `{item.__name__}`", *describe(node)]
    return "\n\n".join(sections) + "\n"


def describe_function(node: ast.FunctionDef) -> Iterator[str]:
    yield f"```text\n{format_signature(node)}\n```"
    yield from format_docstring(ast.get_docstring(node) or "")


def describe_class(node: ast.ClassDef) -> Iterator[str]:
    for member in node.body:
        if isinstance(member, ast.FunctionDef) and member.name == "__init__":
            yield f"```text\n{format_signature(member).replace('__init__', node.name)}\n```"
    yield from format_docstring(ast.get_docstring(node) or "")
    members = []
    for member, following in pairwise([*node.body, None]):
        if isinstance(member, ast.AnnAssign) and not member.target.id.startswith("_"):
            text = following.value.value if isinstance(following, ast.Expr) else ""
            members.append((f"{member.target.id}: {ast.unparse(member.annotation)}", text))
        elif isinstance(member, ast.FunctionDef) and not member.name.startswith("_"):
            is_property = any("property" in ast.unparse(d) for d in member.decorator_list)
            name = f"{member.name}: {ast.unparse(member.returns)}"
            signature = name if is_property else format_signature(member, max_width=1000)
            members.append((signature, ast.get_docstring(member) or ""))
    if members:
        yield "\n".join(f"- `{name}` {join_lines(text)}".rstrip() for name, text in members)


def format_signature(node: ast.FunctionDef, max_width: int = 100) -> str:
    # Commas inside brackets belong to a type or a default value.
    depth, parameters = 0, [""]
    for character in ast.unparse(node.args):
        depth += (character in "([{") - (character in ")]}")
        if character == "," and not depth:
            parameters.append("")
        else:
            parameters[-1] += character
    parameters = [p.strip().replace("=", " = ", 1) for p in parameters if p not in ("self", "cls")]
    result = f" -> {ast.unparse(node.returns)}" if node.name != "__init__" else ""
    if len(line := f"{node.name}({', '.join(parameters)}){result}") <= max_width:
        return line
    return "".join([f"{node.name}(\n", *(f"    {p},\n" for p in parameters), f"){result}"])


def format_docstring(docstring: str) -> Iterator[str]:
    """Convert a Google-style docstring to Markdown paragraphs and lists."""
    for paragraph in filter(None, docstring.split("\n\n")):
        title, _, body = paragraph.partition(":\n")
        if title in ("Args", "Attributes", "Raises"):
            entries = re.split(r"\n(?=\S)", textwrap.dedent(body))
            pairs = (entry.partition(":") for entry in entries)
            yield "\n".join(f"- `{name}`: {join_lines(text)}" for name, _, text in pairs)
        else:
            yield join_lines(paragraph)


def join_lines(text: str) -> str:
    return " ".join(text.replace("``", "`").split())


GENERATORS = {"commands.md": generate_command_reference, "api.md": generate_api_reference}

if __name__ == "__main__":
    for name, generate in GENERATORS.items():
        Path(__file__).with_name(name).write_text(generate(), encoding="utf-8")
