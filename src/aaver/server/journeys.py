"""Routes for linking, journeys and reviews."""

import tempfile
import threading
import zipfile
from collections.abc import Iterator
from typing import IO, Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from aaver.errors import NotFoundError
from aaver.gallery.spot_checks import SpotCheck
from aaver.journeys.tables import COLUMNS
from aaver.server import shapes
from aaver.server.common import MAX_PAGE, Number, OpenGallery

router = APIRouter()

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]
Offset = Annotated[int, Query(ge=0, le=2**31)]
TableName = Literal["journeys", "origin_destination", "legs", "cameras", "ways"]

_LINKING = threading.Lock()  # it takes memory in proportion to the gallery


@router.post("/link")
def link(gallery: OpenGallery) -> dict[str, int]:
    """Link the gallery, with the settings of the last time."""
    with _LINKING:
        return gallery.link_again().summary


@router.get("/journeys")
def journeys(gallery: OpenGallery, offset: Offset = 0, limit: Limit = MAX_PAGE) -> dict[str, Any]:
    """What `aaver link --json` prints, a page of each table at a time. `rows` has their lengths."""
    found = gallery.journeys()
    tables = {name: getattr(found, name) for name in COLUMNS}
    pages = {name: rows[offset : offset + limit] for name, rows in tables.items()}
    lengths = {name: len(rows) for name, rows in tables.items()}
    return {**found.summary, **pages, "warnings": found.warnings, "rows": lengths}


@router.get(
    "/journeys/{table}.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}}
)
def download(gallery: OpenGallery, table: TableName) -> Response:
    content = gallery.journeys().as_csv(table)
    return Response(content, media_type="text/csv", headers=_saved_as(f"{table}.csv"))


@router.get("/vehicles")
def vehicles(gallery: OpenGallery, offset: Offset = 0, limit: Limit = 100) -> list[shapes.Vehicle]:
    """The vehicles that were seen more than once."""
    found = gallery.journeys()
    return [
        shapes.Vehicle(n, found.by_vehicle[n]) for n in found.seen_again[offset : offset + limit]
    ]


@router.get("/vehicles/{number}")
def vehicle(gallery: OpenGallery, number: Number) -> shapes.Vehicle:
    if rows := gallery.journeys().by_vehicle.get(number):
        return shapes.Vehicle(number, rows)
    raise NotFoundError(f"there is no vehicle {number}")


@router.get("/reviews/unsure")
def unsure(gallery: OpenGallery, limit: Limit = 100) -> shapes.Unsure:
    """The pairs that linking is unsure of, first those whose answer changes the tables most."""
    pairs = gallery.unsure()
    return shapes.Unsure(len(pairs), pairs[:limit])


@router.put("/reviews/{first}/{second}", status_code=204)
def review(gallery: OpenGallery, first: Number, second: Number, decision: shapes.Decision) -> None:
    gallery.review(first, second, decision.same)


@router.delete("/reviews/{first}/{second}", status_code=204)
def undo(gallery: OpenGallery, first: Number, second: Number) -> None:
    gallery.review(first, second, None)


@router.put("/sightings/{id}/rejected", status_code=204)
def reject(gallery: OpenGallery, id: Number) -> None:
    """Mark a sighting as no vehicle."""
    gallery.reject(id)


@router.delete("/sightings/{id}/rejected", status_code=204)
def accept(gallery: OpenGallery, id: Number) -> None:
    gallery.reject(id, False)


@router.get("/spot-check")
def spot_check(gallery: OpenGallery) -> SpotCheck:
    """How the reviews of a random sample of the joins stand."""
    return gallery.spot_check()


@router.post("/spot-check")
def draw_spot_check(gallery: OpenGallery, draw: Limit = 50) -> SpotCheck:
    """Take a new sample."""
    return gallery.spot_check(draw)


@router.get(
    "/labels.zip", response_class=Response, responses={200: {"content": {"application/zip": {}}}}
)
def labels(gallery: OpenGallery) -> Response:
    """The reviewed sightings' crops and their label file, for `aaver train`."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 - it is closed once it is sent
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in gallery.label_files():
            archive.writestr(name, content)
    return StreamingResponse(
        _chunks(file), media_type="application/zip", headers=_saved_as("labels.zip")
    )


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(2**20):
            yield chunk


def _saved_as(name: str) -> dict[str, str]:
    return {"content-disposition": f'attachment; filename="{name}"'}
