"""``cryctl demo``."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import cryctl
from cryctl.cli import options
from cryctl.cli.printing import print_line

_NEXT_STEPS = """\
To try cryctl on these synthetic sounds:

  cd {directory}
  cryctl extract
  cryctl train --plugin stbf
  cryctl eval --metric uarmax

To measure the crying in the long recordings:

  cryctl detect recordings/ --by speaker -o events.csv
  cryctl review recordings/ --by speaker
  cryctl estimate review.csv --by speaker"""


def demo(
    directory: Annotated[
        Path, typer.Argument(metavar="DIRECTORY", help="The output directory.")
    ] = Path("demo"),
    seed: options.Seed = 0,
) -> None:
    """Write synthetic clips and long recordings to try cryctl on.

    \b
    Examples:
      cryctl demo && cd demo && cryctl eval
      cryctl demo && cryctl review demo/recordings
    """
    cryctl.demo(directory, seed=seed)
    print_line(_NEXT_STEPS.format(directory=shlex.quote(str(directory))))
