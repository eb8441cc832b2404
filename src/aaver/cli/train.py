import tomllib
from pathlib import Path
from typing import Annotated

import typer

import aaver
from aaver.cli.common import exit_if_left_out
from aaver.errors import UsageError

SettingsOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change one key of the recipe."),
]
FromOption = Annotated[
    str | None,
    typer.Option(
        "--from", metavar="RUN|NAME", help="Start from a finished run, or bundled, strong or open."
    ),
]


def train(
    data: Annotated[list[Path], typer.Argument(help="Data sets, label files or folders.")],
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run's folder.")],
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE", help="fast, accurate, siglip, paper, paper-small or a TOML file."
        ),
    ] = None,
    settings: SettingsOption = None,
    minutes: Annotated[
        float | None, typer.Option(help="Fit the schedules to this much time.")
    ] = None,
    start_from: FromOption = None,
    teacher: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Also learn to follow this model.")
    ] = None,
) -> None:
    """Train a model. After a stop, the same command goes on."""
    from aaver.training.memory import reuse_freed_memory

    reuse_freed_memory()
    trained = aaver.train(
        data,
        out,
        recipe,
        settings=parse_settings(settings),
        minutes=minutes,
        start_from=start_from,
        teacher=teacher,
    )
    print(trained.model)
    exit_if_left_out(trained.failed)


def parse_settings(texts: list[str] | None) -> dict[str, object]:
    return dict(map(_parse_setting, texts or []))


def _parse_setting(text: str) -> tuple[str, object]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise UsageError(f"--set takes KEY=VALUE, such as seed=1, not {text!r}")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value  # the shell has taken the quotes off a string
