"""Uploaded images, within their limits."""

import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from pathlib import PureWindowsPath
from typing import Any

from fastapi import HTTPException, Request, Response, UploadFile
from fastapi.routing import APIRoute

from aaver.files import storable
from aaver.images import Encoded, count_pixels
from aaver.parallel import WORKERS

MAX_FILES = 256
MAX_PIXELS = 64_000_000  # of one image
MAX_TOTAL_PIXELS = 256_000_000

# More requests at once than there are cores would take more memory, and no less time.
_TURNS = threading.Semaphore(WORKERS)


class UploadRoute(APIRoute):
    """Stops reading a form at the first file too many."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def limited(request: Request) -> Response:
            try:
                await request.form(max_files=MAX_FILES, max_fields=MAX_FILES)
            except ValueError as error:  # the form parser's own errors
                raise HTTPException(400, f"the form cannot be read ({error})") from None
            return await handle(request)

        return limited


@contextmanager
def opened(files: list[UploadFile]) -> Iterator[list[Encoded]]:
    """Wait for a turn, then yield the files. A file's name is a label, never a path."""
    with _TURNS:
        names = (
            storable(PureWindowsPath(file.filename or "").name[-200:]) or "upload" for file in files
        )
        images = [Encoded(name, file.file.read()) for name, file in zip(names, files, strict=True)]
        pixels = list(map(count_pixels, images))
        if max(pixels, default=0) > MAX_PIXELS or sum(pixels) > MAX_TOTAL_PIXELS:
            raise HTTPException(
                413,
                f"{images[pixels.index(max(pixels))].name}: the limit is "
                f"{MAX_PIXELS // 10**6} megapixels an image, "
                f"and {MAX_TOTAL_PIXELS // 10**6} a request",
            )
        yield images
