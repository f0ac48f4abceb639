"""HTML reports. Each is one self-contained page with no scripts and no external resources."""

from importlib.util import find_spec
from pathlib import Path

from cryctl.errors import UsageError, require_extra


def check_report(path: Path) -> None:
    """Fail before the work if ``path`` is not an HTML file name or the extra is missing."""
    # If --report is mistaken for a flag, it consumes the next argument, which may be a recording.
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--report is {path}; expected an HTML file name, such as report.html.")
    check_report_extra("--report")


def check_report_extra(option: str) -> None:
    """Fail if the libraries that ``option`` needs are missing, without importing them."""
    with require_extra("report", option):
        for module in "jinja2", "matplotlib":
            if find_spec(module) is None:
                raise ModuleNotFoundError(f"No module named '{module}'")
