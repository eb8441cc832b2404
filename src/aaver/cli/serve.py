from typing import Annotated

import typer

from aaver.cli.common import DeviceOption, GalleryArgument
from aaver.errors import needs_extra


def serve(
    gallery: GalleryArgument,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="AAVER_TOKEN",
            help="Guards everything. Other users can see an option; prefer the variable.",
        ),
    ] = None,
    device: DeviceOption = "cpu",
) -> None:
    """Search and review a gallery in a browser, and over HTTP."""
    with needs_extra("serve"):
        from aaver.server.running import run

    run(gallery, host, port, token, device)
