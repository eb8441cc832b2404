"""`aaver.search`: many queries against a stored gallery or any source, and their picture."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aaver.api.comparing import describe_match
from aaver.api.gallery import Gallery
from aaver.api.matching import Matches, Query
from aaver.errors import AaverError, ImageError, UsageError
from aaver.files import PathLike
from aaver.gallery.opening import names_gallery
from aaver.images import Encoded, ImageSource, encode_crop, image_name
from aaver.inference.drawing import Tile, check_picture, save_picture
from aaver.inference.embedder import Embedder, as_many
from aaver.inference.model_file import Device
from aaver.ingest.pictures import Choice, Cropper, as_detector, expand
from aaver.parallel import batched, ordered_map

if TYPE_CHECKING:
    from aaver.video.detector import Detector


@dataclass
class Search:
    answers: list[Matches] = field(default_factory=list)
    failed: list[AaverError] = field(default_factory=list)  # the images that were left out
    notes: list[str] = field(default_factory=list)  # on a source that was read as the gallery


def search(
    gallery: PathLike,
    queries: ImageSource | Iterable[ImageSource] = (),
    model: Embedder | PathLike | None = None,
    *,
    sightings: Sequence[int] = (),
    text: str | None = None,
    together: bool = False,
    query_camera: str | None = None,
    detect: "bool | PathLike | Detector" = False,
    box: Choice = None,
    picture: PathLike | None = None,
    device: Device = "cpu",
    **options: Any,
) -> Search:
    """Answer each query, or with `together`, all of them as pictures of one vehicle.

    With no picture, it ranks by `text`, or else lists what the filters keep.
    A source becomes a gallery in memory. `options` are those of `Gallery.search`.
    """
    named = list(as_many(queries))
    images, found = expand(named), Search()
    if text is not None and (images or sightings):
        raise UsageError("search by pictures or by --text, not by both at once")
    if picture is not None:
        check_picture(Path(picture), 2 * (len(sightings) + (1 if together else len(images))), named)
    is_stored = names_gallery(gallery)
    with Gallery(
        gallery if is_stored else None, model, device=device, create=not is_stored
    ) as opened:
        if not is_stored:
            added = opened.add(gallery)
            if added.failed and not added.added:
                raise added.failed[0]
            found.failed += added.failed
            found.notes += added.notes
        if not (images or sightings):
            found.answers.append(opened.search(text=text, **options))
            if picture is not None:
                _draw(opened, found.answers, [b""], Path(picture))
            return found
        cropper = Cropper(opened.model, as_detector(detect, device), box)
        asked: Iterable[tuple[Query, bytes]] = _queries(
            cropper, images, query_camera, found, bool(picture)
        )
        if together and images:
            views = [cropper.subject(image) for image in images]
            asked = [(Query.of(views, query_camera), encode_crop(views[0].image))]
        stored = ((Query.stored(*opened.describe(n)), opened.crop(n)) for n in sightings)
        crops = []
        for query, crop in chain(asked, stored):
            found.answers.append(opened.search(query, **options))
            crops.append(crop)
        if not found.answers:
            raise found.failed[-1]
        if picture is not None:
            _draw(opened, found.answers, crops, Path(picture))
    return found


def _queries(
    cropper: Cropper, images: list[ImageSource], camera: str | None, found: Search, keep_crops: bool
) -> Iterator[tuple[Query, bytes]]:
    batches = batched(images, 1 if cropper.detects else cropper.embedder.batch)
    for image, vehicles in zip(
        images, chain.from_iterable(ordered_map(cropper.crops, batches)), strict=True
    ):
        if isinstance(vehicles, ImageError):
            found.failed.append(vehicles)
        elif not vehicles:
            found.failed.append(ImageError(f"{image_name(image)}: no vehicle was found in it"))
        else:
            yield from (
                (Query.of([seen], camera), encode_crop(seen.image) if keep_crops else b"")
                for seen in vehicles
            )


def _draw(gallery: Gallery, answers: list[Matches], crops: list[bytes], path: Path) -> None:
    check_picture(path, sum(1 + len(answer) for answer in answers))
    save_picture(path, [list(_tiles(gallery, *row)) for row in zip(answers, crops, strict=True)])


def _tiles(gallery: Gallery, answer: Matches, crop: bytes) -> Iterator[Tile]:
    name, described = answer.query.name or "", answer.query.described
    if described:
        yield Tile(Encoded(name, crop), answer.query.problem or "query", name, described)
    for rank, match in enumerate(answer, start=1):
        title = " ".join(filter(None, (match.colour, match.type)))
        if described and match.similarity is not None:
            title = describe_match(match.similarity, match.probability, match.verdict)
        image = Encoded(match.path, gallery.crop(match.id))
        yield Tile(image, f"{rank}:  {title}", match.path, gallery.describe(match.id)[1])
