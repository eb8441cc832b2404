"""`aaver serve`: listening, on loopback unless there is a token."""

import mimetypes
import socket

import uvicorn

from aaver.api.gallery import Gallery
from aaver.console import stderr
from aaver.errors import AaverError, UsageError
from aaver.files import PathLike
from aaver.inference.model_file import Device
from aaver.server.app import create_app
from aaver.server.guard import is_loopback


def run(location: PathLike, host: str, port: int, token: str | None, device: Device) -> None:
    token = (token or "").strip() or None
    if token is None and not is_loopback(host):
        raise UsageError(
            f"other computers could reach {host or 'that address'}, so it needs a token: "
            "set AAVER_TOKEN to a long random text"
        )
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        raise AaverError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # uvicorn sets this only on sockets of its own. Without it, each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, Gallery(location, device=device) as gallery:
        address, port = listener.getsockname()[:2]
        shown = f"[{address}]" if ":" in address else address
        stderr.print(f"Serving {gallery.database.name} at http://{shown}:{port}/ until Ctrl+C")
        config = uvicorn.Config(
            create_app(gallery, token), log_level="warning", lifespan="off", ws="none"
        )
        uvicorn.Server(config).run([listener])
