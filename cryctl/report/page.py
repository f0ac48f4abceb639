"""Renders a Jinja template to a file. Every value is escaped unless it is ``Markup``."""

from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from cryctl import __version__
from cryctl.errors import require_extra
from cryctl.outputs import write_atomically

with require_extra("report", "--report"):
    import jinja2

# Okabe and Ito's colour-blind-safe palette, with dark red in place of their yellow.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#333333")
GREY = "#9aa5b1"


def write_page(template: str, output: Path, **values: Any) -> None:
    """Render ``template`` with ``values``, and write it to ``output`` atomically."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cryctl.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        format_clock=format_clock, format_count=format_count, format_duration=format_duration
    )
    page = environment.get_template(template).render(values, palette=PALETTE, grey=GREY)
    with write_atomically(Path(output)) as temporary:
        # A file name need not be valid Unicode.
        temporary.write_text(page, encoding="utf-8", errors="replace")


def get_versions(*packages: str) -> dict[str, str]:
    """Return the versions of cryctl and of each installed package in ``packages``."""
    versions = {"cryctl": __version__}
    for package in packages:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_clock(seconds: float) -> str:
    """Format an offset in a recording as ``m:ss`` or ``h:mm:ss``."""
    minutes, second = divmod(int(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{second:02}"
        if minutes >= 60
        else f"{minutes}:{second:02}"
    )


def format_duration(seconds: float) -> str:
    """Format a duration in seconds, minutes or hours, according to its size."""
    if seconds < 59.95:
        return f"{seconds:.1f} s" if seconds else "0 s"
    if seconds < 3597:
        return f"{seconds / 60:.1f} min"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes} min" if minutes else f"{hours:,} h"
