"""The application: its routes, its page and its errors."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from aaver.api.gallery import Gallery
from aaver.errors import AaverError, DamageError, NotFoundError, StorageError
from aaver.files import storable
from aaver.server import journeys, searching
from aaver.server.common import OpenGallery
from aaver.server.guard import Guard
from aaver.server.shapes import Problem

PAGE = Path(__file__).parent / "page"
STATUS = {NotFoundError: 404, StorageError: 503, DamageError: 503}
ERRORS = {
    400: "Bad input",
    401: "The token is missing or wrong",
    403: "From another site",
    404: "Not found",
    413: "Past a limit",
    422: "A parameter is missing or wrong",
    503: "The gallery cannot be read or written now",
}


def create_app(gallery: Gallery, token: str | None = None) -> FastAPI:
    """Without a token, it answers only to requests for localhost."""
    # FastAPI's own pages of documentation would load scripts from the internet.
    app = FastAPI(
        title="aaver",
        version=version("aaver"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={code: {"model": Problem, "description": text} for code, text in ERRORS.items()},
    )
    app.state.gallery = gallery
    app.add_middleware(Guard, token=token)
    for router in (searching.router, journeys.router):
        app.include_router(router, prefix="/api")
    app.mount("/page", StaticFiles(directory=PAGE))

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    @app.get("/api/health")
    def health(gallery: OpenGallery) -> dict[str, str]:
        """Answers if the gallery can be read."""
        return {"status": "ok", "model": gallery.model.card.name}

    @app.get("/api/info")
    def info(gallery: OpenGallery) -> dict[str, Any]:
        """What `aaver info --json` prints."""
        return gallery.info()

    @app.exception_handler(AaverError)
    def refuse(_: Request, error: AaverError) -> JSONResponse:
        return JSONResponse({"detail": storable(str(error))}, STATUS.get(type(error), 400))

    @app.exception_handler(RequestValidationError)
    def refuse_parameter(_: Request, error: RequestValidationError) -> JSONResponse:
        causes = (
            f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5]
        )
        return JSONResponse({"detail": storable("; ".join(causes))}, 422)

    return app
