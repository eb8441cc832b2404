"""The `aaver` command. Its modules only parse, call and print, and import late to start fast."""

import sys
import warnings

import typer

from aaver.cli.train import train
from aaver.console import stderr
from aaver.errors import AaverError, UsageError

app = typer.Typer(
    help="Find the same vehicle again in another camera's footage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (train,):
    app.command()(command)
app.callback()(lambda: None)


def main(arguments: list[str] | None = None) -> None:
    # The image reader has a limit of its own.
    warnings.filterwarnings("ignore", message=".*decompression bomb")
    try:
        app(arguments, prog_name="aaver")
    except (AaverError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        stderr.print(f"Error: {error.filename}: {error.strerror}" if named else f"Error: {error}")  # type: ignore[union-attr]
        sys.exit(2 if isinstance(error, UsageError) else 1)
