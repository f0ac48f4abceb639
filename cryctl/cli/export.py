"""``cryctl export``."""

import os
from pathlib import Path
from typing import Annotated

import typer

import cryctl
from cryctl.cli import options


def export(
    context: typer.Context,
    table: Annotated[
        Path,
        typer.Argument(
            metavar="TABLE", help="A table of clips, annotations, or a model's file or name."
        ),
    ],
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="FILE|DIRECTORY/", help="Its suffix selects the format."
        ),
    ],
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Write annotations: csv, tsv, parquet, audacity, textgrid, rttm, eaf, "
            "childproject or raven.",
        ),
    ] = None,
    features: options.Features = None,
    columns: options.Column = None,
    channel: options.Channel = None,
    skip_bad: options.SkipBad = False,
    jobs: options.Jobs = None,
) -> None:
    """Write features, annotations, clips or a network for other programs.

    A .csv, .tsv, .arff or .parquet file gets one column for each feature: by default the vector
    streams, with one row for each clip; for a frame stream, one row for each frame.

    A .TextGrid, .eaf, .rttm, .txt (Audacity), .selections.txt (Raven) or .childproject.csv file
    gets the events. A directory gets each clip as a WAV file or, with --format, one annotation
    file for each recording. An .onnx file gets a model's network.

    \b
    Examples:
      cryctl export features.parquet -o features.arff
      cryctl export features.parquet --features compare_frames -o frames.csv
      cryctl export night.eaf -o night.TextGrid
      cryctl export events.csv -o labels/ --format audacity
      cryctl export events.csv -o clips/
      cryctl export cry -o detector.onnx
    """
    common = ["table", "output", "jobs"]
    overrides = options.parse_columns(columns)
    is_directory = output.endswith(("/", os.sep)) or Path(output).is_dir()
    if Path(output).suffix.lower() == ".onnx" and not is_directory:
        options.reject_other_options(context, "an .onnx file", common)
        cryctl.export_onnx(table, output)
    elif format or (not is_directory and _is_conversion(table, Path(output), features, overrides)):
        options.reject_other_options(context, "annotations", [*common, "format", "columns"])
        cryctl.export_annotations(table, output, format=format, columns=overrides)
    elif is_directory:
        allowed = [*common, "columns", "channel", "skip_bad"]
        options.reject_other_options(context, "a directory", allowed)
        cryctl.export_clips(
            table, output, columns=overrides, channel=channel, skip_bad=skip_bad, jobs=jobs
        )
    else:
        cryctl.export(
            table,
            output,
            features=features or (),
            columns=overrides,
            channel=channel,
            skip_bad=skip_bad,
            jobs=jobs,
        )


def _is_conversion(
    table: Path, output: Path, features: list[str] | None, columns: dict[str, str]
) -> bool:
    """Return whether the output is an annotation file, or a table made from annotations."""
    from cryctl.annotations.segment_files import is_segment_file
    from cryctl.annotations.writing import infer_format
    from cryctl.corpus.clips import read_manifest
    from cryctl.tables.table_io import TABLE_SUFFIXES, is_parquet

    output_format = infer_format(output)
    if output_format and f".{output_format}" not in TABLE_SUFFIXES:
        return True
    if features or output.suffix.lower() == ".arff" or is_parquet(table):
        return False
    if table.is_file() and is_segment_file(table):
        return True
    # Only a conversion preserves the coverage.
    may_have_coverage = output_format and table.exists() and table.suffix.lower() != ".cry"
    return bool(
        may_have_coverage and read_manifest(table, columns=columns, keep_empty=True).coverage
    )
