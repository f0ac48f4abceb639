"""``cryctl inspect``."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import cryctl
from cryctl.cli import options
from cryctl.cli.printing import format_setting, print_json, print_line, print_table
from cryctl.errors import format_list

type _Rows = Iterator[tuple[str, object]]


def inspect(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE|NAME", help="A model, an installed model's name, or any table of clips."
        ),
    ],
    columns: options.Column = None,
    as_json: options.Json = False,
) -> None:
    """Show the contents and provenance of a table or model.

    \b
    Examples:
      cryctl inspect features.parquet
      cryctl inspect model.cry
      cryctl inspect cry
    """
    metadata = cryctl.inspect(file, columns=options.parse_columns(columns))
    if as_json:
        print_json(metadata)
        return
    iter_rows = _iter_model_rows if metadata["kind"] == "model" else _iter_table_rows
    print_table(["", ""], (row for row in iter_rows(metadata) if row[1]), left=2)
    if metadata.get("description"):
        print_line("\n" + "\n".join(metadata["description"]))


def _iter_model_rows(metadata: Mapping[str, Any]) -> _Rows:
    yield "model", "format {format}, by cryctl {cryctl}, seed {seed}".format_map(metadata)
    yield "licence", metadata["licence"]
    clip_counts = {name: metadata["clips"].get(name) for name in metadata["classes"]}
    yield "classes", _format_counts(clip_counts)
    yield "reports", format_list(metadata["default_classes"], 50)
    yield "speakers", metadata["speakers"]
    yield "window", metadata["window"] and f"{metadata['window']:.3g} s"
    yield "background", metadata["background"]
    yield "events", metadata["event_settings"] and format_setting(metadata["event_settings"])
    yield "channel", metadata["channel"]
    yield from _iter_extractor_rows(metadata["recipe"])
    adaptation = metadata["adaptation"]
    yield from _iter_learner_rows(
        metadata["recipe"], "second stage" if adaptation else "classifier"
    )
    if adaptation:
        yield "adaptation", format_setting({k: v for k, v in adaptation.items() if k != "base"})
        for name, value in _iter_model_rows(adaptation["base"]):
            yield "base model" if name == "model" else f"  {name}", value


def _iter_learner_rows(record: Mapping[str, Any], role: str) -> _Rows:
    yield role, _format_plugin(record["classifier"])
    yield "  streams", ", ".join(record["streams"])
    yield "  normalised", record["streams"] and record["normalise"]
    yield "  selected", record["select"] and f"{record['select']} features"
    yield "  augmented", record.get("augment") and f"{record['augment']} copies of each clip"
    yield "  averaged", record.get("averaged_copies") and f"over {record['averaged_copies']} copies"
    yield "  calibrated", record["calibrate"] and "yes"
    for member in record["members"]:
        yield from _iter_learner_rows(member, "member")


def _iter_extractor_rows(recipe: Mapping[str, Any]) -> _Rows:
    return (("extractor", _format_plugin(record)) for record in recipe["extractors"])


def _iter_table_rows(metadata: Mapping[str, Any]) -> _Rows:
    minutes = f", {metadata['seconds'] / 60:.1f} minutes" if metadata["seconds"] else ""
    yield metadata["kind"], f"{metadata['clips']} clips{minutes}"
    yield "classes", _format_counts(metadata["classes"])
    yield "speakers", metadata["speakers"] or "unknown"
    yield "columns", format_list(metadata["columns"], 20)
    yield from (("stream", f"{name}: {shape}") for name, shape in metadata["streams"].items())
    for recipe in metadata["recipes"]:
        yield "recipe", format_setting({k: v for k, v in recipe.items() if v and k != "extractors"})
        yield from _iter_extractor_rows(recipe)


def _format_counts(counts: Mapping[str, int | None]) -> str:
    return format_list(
        (f"{name} ({count})" if count else name for name, count in counts.items()), 50
    )


def _format_plugin(record: Mapping[str, Any]) -> str:
    version = f", version {record['version']}" if "version" in record else ""
    settings = f": {format_setting(record['settings'])}" if record["settings"] else ""
    return f"{record['name']} ({record['package']}{version}){settings}"
