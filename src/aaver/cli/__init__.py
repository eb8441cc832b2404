"""The `aaver` command. Its modules only parse, call and print, and import late to start fast."""

import io
import sys
import warnings

import typer

from aaver.cli import gallery, model
from aaver.cli.ablate import ablate
from aaver.cli.adapt import adapt
from aaver.cli.add import add
from aaver.cli.compare import compare
from aaver.cli.demo import demo
from aaver.cli.embed import embed
from aaver.cli.evaluate import evaluate
from aaver.cli.info import info
from aaver.cli.link import link
from aaver.cli.remove import remove
from aaver.cli.search import search
from aaver.cli.serve import serve
from aaver.cli.train import train
from aaver.console import stderr
from aaver.errors import AaverError, UsageError, hide_passwords

app = typer.Typer(
    help="Find the same vehicle again in another camera's footage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
FOR_SITES = (demo, search, compare, add, link, adapt, serve, remove, info)
FOR_MODELS = (embed, evaluate, train, ablate)
for command in FOR_SITES + FOR_MODELS:
    app.command()(command)
app.add_typer(gallery.app, name="gallery")
app.add_typer(model.app, name="model")


def main(arguments: list[str] | None = None) -> None:
    # The image reader has a limit of its own.
    warnings.filterwarnings("ignore", message=".*decompression bomb")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that it cannot encode must not stop us
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="aaver")
    except AaverError as error:
        stderr.print(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        stderr.print(f"Error: {hide_passwords(cause)}")
        sys.exit(1)
