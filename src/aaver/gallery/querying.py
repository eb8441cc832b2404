"""`aaver.search`: many queries against a stored gallery or any source, and their picture."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aaver.errors import AaverError, ImageError, UsageError
from aaver.files import PathLike
from aaver.gallery.comparing import describe_match
from aaver.gallery.database import names_gallery
from aaver.gallery.gallery import Gallery
from aaver.gallery.pictures import Choice, Looker, as_detector, expand
from aaver.gallery.search import Matches, Query
from aaver.gallery.storing import encode_crop
from aaver.images import Encoded, ImageSource, image_name
from aaver.inference.drawing import Tile, check_picture, save_picture
from aaver.inference.embedder import Embedder
from aaver.inference.model_file import Device
from aaver.parallel import batched, ordered_map

if TYPE_CHECKING:
    from aaver.video.detector import Detector


@dataclass
class Search:
    answers: list[Matches] = field(default_factory=list)
    failed: list[AaverError] = field(default_factory=list)  # the images that were left out


def search(
    gallery: PathLike,
    queries: ImageSource | Iterable[ImageSource] = (),
    model: Embedder | PathLike | None = None,
    *,
    sightings: Sequence[int] = (),
    together: bool = False,
    query_camera: str | None = None,
    detect: "bool | PathLike | Detector" = False,
    box: Choice = None,
    picture: PathLike | None = None,
    device: Device = "cpu",
    **options: Any,
) -> Search:
    """Answer each query, or with `together`, all of them as pictures of one vehicle.

    A source becomes a gallery in memory. `options` are those of `Gallery.search`.
    """
    images, found = expand(queries), Search()
    if not (images or sightings):
        raise UsageError("give an image to search for, or --sighting")
    if picture is not None:
        check_picture(Path(picture), 2 * (len(sightings) + (1 if together else len(images))))
    is_stored = names_gallery(gallery)
    with Gallery(
        gallery if is_stored else None, model, device=device, create=not is_stored
    ) as opened:
        looker = Looker(opened.model, as_detector(detect, device), box)
        if not is_stored:
            added = opened.add(gallery)
            if added.failed and not added.added:
                raise added.failed[0]
            found.failed += added.failed
        asked: Iterable[tuple[Query, bytes]] = _queries(
            looker, images, query_camera, found, bool(picture)
        )
        if together and images:
            views = [looker.subject(image) for image in images]
            asked = [(Query.of(views, query_camera), encode_crop(views[0].image))]
        stored = ((Query.stored(*opened.describe(n)), opened.crop(n)) for n in sightings)
        crops = []
        for query, crop in chain(asked, stored):
            found.answers.append(opened.search(query, **options))
            crops.append(crop)
        if not found.answers:
            raise found.failed[-1]
        if picture is not None:
            check_picture(Path(picture), sum(1 + len(answer) for answer in found.answers))
            save_picture(
                Path(picture),
                [_tiles(opened, *row) for row in zip(found.answers, crops, strict=True)],
            )
    return found


def _queries(
    looker: Looker, images: list[ImageSource], camera: str | None, found: Search, keep_crops: bool
) -> Iterator[tuple[Query, bytes]]:
    batches = batched(images, 1 if looker.detects else looker.embedder.batch)
    for image, vehicles in zip(
        images, chain.from_iterable(ordered_map(looker.look, batches)), strict=True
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


def _tiles(gallery: Gallery, answer: Matches, crop: bytes) -> list[Tile]:
    query = answer.query
    return [
        Tile(Encoded(query.name, crop), query.problem or "query", query.name, query.described),
        *(
            Tile(
                Encoded(match.path, gallery.crop(match.id)),
                f"{rank}:  {describe_match(match.similarity, match.probability, match.verdict)}",
                match.path,
                gallery.describe(match.id)[1],
            )
            for rank, match in enumerate(answer, start=1)
        ),
    ]
