"""Argument parsing rules that apply to every command."""

import glob
import os
from collections import Counter
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperOption

from cryctl.errors import redact_credentials

_SHELL_EXPANDS_WILDCARDS = os.name != "nt"


class StrictCommand(TyperCommand):
    """Refuses a repeated single-valued option, and expands wildcards only in lists of files."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            _, _, parameters = self.make_parser(ctx).parse_args(list(args))
            for parameter, count in Counter(parameters).items():
                is_option = isinstance(parameter, TyperOption) and not parameter.is_flag
                if is_option and count > 1 and not parameter.multiple:
                    message = f"it is given {count} times; expected one value."
                    raise typer.BadParameter(message, ctx, param_hint=f"'{parameter.opts[0]}'")
        try:
            remaining = super().parse_args(ctx, args)
        except typer.TyperException as error:
            error.message = redact_credentials(error.message)  # it may quote an argument
            raise
        # Typer's own expansion on Windows would also turn --features '*' into file names.
        for parameter in () if _SHELL_EXPANDS_WILDCARDS else self.params:
            if isinstance(parameter, TyperArgument) and (value := ctx.params.get(parameter.name)):
                if parameter.nargs == -1:
                    ctx.params[parameter.name] = [
                        p for item in value for p in _expand_pattern(item)
                    ]
                elif len(paths := _expand_pattern(value)) == 1:
                    ctx.params[parameter.name] = paths[0]
        return remaining


def _expand_pattern(pattern: Any) -> list[Any]:
    text = os.path.expanduser(pattern)  # noqa: PTH111 (the pattern must stay a string)
    matches = [] if os.path.lexists(text) else sorted(glob.glob(text, recursive=True))  # noqa: PTH207
    return [type(pattern)(path) for path in matches or [text]]
