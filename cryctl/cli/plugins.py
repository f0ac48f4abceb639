"""``cryctl plugins``."""

from typing import Annotated

import typer

import cryctl
from cryctl.cli import options
from cryctl.cli.printing import format_setting, print_json, print_line, print_table


def plugins(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Show this plugin's settings.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List the installed plugins and models, or the settings of one plugin.

    \b
    Examples:
      cryctl plugins
      cryctl plugins stbf
    """
    listing = cryctl.plugins(name)
    if as_json:
        print_json(listing)
    elif name is None:
        header = ["kind", "name", "package", "summary"]
        print_table(
            header,
            ([entry[key] for key in header] for entry in listing["plugins"] + listing["models"]),
            left=4,
        )
    else:
        print_line(f"{name} ({listing['kind']}, from {listing['package']}): {listing['summary']}")
        if listing["streams"]:
            print_line(f"Streams: {', '.join(listing['streams'])}")
        for preset, values in listing["presets"].items():
            print_line(f"--preset {preset}: {format_setting(values)}")
        if listing["settings"]:
            print_line()
            rows = (
                [f"{name}.{s['name']}", format_setting(s["default"]), s["values"], s["help"]]
                for s in listing["settings"]
            )
            print_table(["--set", "default", "values", "meaning"], rows, left=4)
