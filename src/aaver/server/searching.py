"""Routes that take pictures, or show stored ones."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response, UploadFile

from aaver.api import comparing
from aaver.api.matching import MAX_TOP, Matches
from aaver.gallery.sightings import Sighting
from aaver.gallery.storing import AddedCounts
from aaver.images import parse_box
from aaver.ingest.pictures import Cropper
from aaver.parallel import ordered_map
from aaver.server import shapes
from aaver.server.common import MAX_PAGE, Number, OpenGallery
from aaver.server.uploads import UploadRoute, opened

router = APIRouter(route_class=UploadRoute)

BoxText = Annotated[str | None, Query(description="left,top,right,bottom in pixels")]


@dataclass
class Filtering:
    camera: Annotated[list[str] | None, Query(max_length=MAX_PAGE)] = None
    since: Annotated[str | None, Query(max_length=100)] = None
    until: Annotated[str | None, Query(max_length=100)] = None
    type: Annotated[list[str] | None, Query(max_length=100)] = None
    colour: Annotated[list[str] | None, Query(max_length=100)] = None

    def options(self) -> dict[str, Any]:
        names = {"cameras": self.camera, "types": self.type, "colours": self.colour}
        return {k: v or () for k, v in names.items()} | {"since": self.since, "until": self.until}


@dataclass
class Searching(Filtering):
    top: Annotated[int, Query(ge=1, le=MAX_TOP)] = 10
    rerank: bool = False
    centre: bool = True

    def options(self) -> dict[str, Any]:
        return super().options() | {"top": self.top, "rerank": self.rerank, "centre": self.centre}


@router.post("/embed")
def embed(
    gallery: OpenGallery, files: list[UploadFile], box: BoxText = None
) -> list[shapes.Embedded]:
    """Each image's vector, orientation and key-points. Nothing is stored."""
    with opened(files) as images:
        return [
            shapes.Embedded(
                seen.name,
                seen.described.vector.tolist(),
                seen.described.orientation,
                seen.problem,
                seen.described.likeliest("type"),
                seen.described.likeliest("colour"),
                shapes.Keypoint.all_of(seen.described),
            )
            for seen in ordered_map(Cropper(gallery.model, None, parse_box(box)).subject, images)
        ]


@router.post("/add", response_model=AddedCounts)
def add(
    gallery: OpenGallery,
    files: list[UploadFile],
    camera: str | None = None,
    time: Annotated[str | None, Query(max_length=100, description="By default, from EXIF")] = None,
    box: BoxText = None,
) -> dict[str, object]:
    """Store each crop as a sighting, unless that camera has it already."""
    with opened(files) as images:
        return gallery.add(images, camera, time, box=parse_box(box)).as_json()


@router.post("/search", response_model=shapes.AnswerWithPose)
def search(
    gallery: OpenGallery,
    how: Annotated[Searching, Depends()],
    files: list[UploadFile] | None = None,
    text: Annotated[str | None, Query(max_length=2000)] = None,
    box: BoxText = None,
    query_camera: str | None = None,
) -> dict[str, object]:
    """The best matches for one or several images of a vehicle, for a text, or for neither."""
    with opened(files or []) as images:
        about: dict[str, Any] = {"box": parse_box(box), "query_camera": query_camera, "text": text}
        return _answer(gallery.search(images or None, **about, **how.options()))


@router.post("/compare")
def compare(gallery: OpenGallery, first: UploadFile, second: UploadFile) -> comparing.Comparison:
    """Whether two images show the same vehicle."""
    with opened([first, second]) as (one, other):
        return comparing.compare(one, other, gallery.model)


@router.get("/compare")
def compare_sightings(gallery: OpenGallery, first: Number, second: Number) -> comparing.Comparison:
    """The same for two stored sightings."""
    return gallery.compare(first, second)


@router.get("/sightings")
def sightings(
    gallery: OpenGallery,
    which: Annotated[Filtering, Depends()],
    before: Number | None = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
) -> list[Sighting]:
    """The last added first. For the next page, pass the last one's id as `before`."""
    return gallery.sightings(before=before, limit=limit, **which.options())


@router.get("/sightings/{id}")
def sighting(gallery: OpenGallery, id: Number) -> shapes.Detailed:
    found, described = gallery.describe(id)
    return shapes.Detailed(**vars(found), keypoints=shapes.Keypoint.all_of(described))


@router.get(
    "/sightings/{id}/crop",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
)
def crop(gallery: OpenGallery, id: Number) -> Response:
    return Response(gallery.crop(id), media_type="image/jpeg")


@router.get("/sightings/{id}/matches", response_model=shapes.AnswerWithPose)
def matches(
    gallery: OpenGallery, id: Number, how: Annotated[Searching, Depends()]
) -> dict[str, object]:
    """Search from a stored sighting."""
    return _answer(gallery.search(id, **how.options()))


def _answer(found: Matches) -> dict[str, object]:
    return found.as_json() | {"keypoints": shapes.Keypoint.all_of(found.query.described)}
