"""`aaver.compare`: are two pictures of one vehicle?"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aaver.files import PathLike
from aaver.images import ImageSource
from aaver.inference.drawing import Tile, check_picture, save_picture
from aaver.inference.embedder import Embedder, as_embedder
from aaver.ingest.pictures import Choice, Cropper, DescribedCrop, as_detector
from aaver.retrieval.evidence import facings_of
from aaver.retrieval.judging import UNKNOWN, Judge, Known, Looks, Verdict

if TYPE_CHECKING:
    from aaver.video.detector import Detector


@dataclass(frozen=True)
class Comparison:
    similarity: float
    probability: float | None  # from even odds; None where there is too little to go on
    verdict: Verdict
    problems: list[str]  # each picture that is too small or not one vehicle, by name


def compare(
    first: ImageSource,
    second: ImageSource,
    model: Embedder | PathLike | None = None,
    *,
    detect: "bool | PathLike | Detector" = False,
    boxes: tuple[Choice, Choice] = (None, None),
    picture: PathLike | None = None,
) -> Comparison:
    """`detect` finds the vehicle in a whole frame, and `boxes` pick one in each picture."""
    if picture is not None:
        check_picture(Path(picture), 2, [first, second])
    embedder, detector = as_embedder(model), as_detector(detect)
    seen = [
        Cropper(embedder, detector, box).subject(source)
        for source, box in zip((first, second), boxes, strict=True)
    ]
    problems = [f"{each.name}: {each.problem}" for each in seen if each.problem]
    judge, vectors = Judge.of(embedder.card), np.array([each.described.vector for each in seen])
    looks = judge.looks(vectors, facings_of(each.described.orientation for each in seen))
    result = weigh(judge, looks, problems, Known())
    if picture is not None:
        titles = ("", describe_match(result.similarity, result.probability, result.verdict))
        save_picture(Path(picture), [list(map(to_tile, seen, titles))])
    return result


def weigh(judge: Judge, pair: Looks, problems: list[str], known: Known) -> Comparison:
    """A pair is a search in a gallery of one."""
    first, second = pair.take([0]), pair.take([1])
    (verdict,) = replace(judge, vehicles=1).verdicts(first, second, second.vectors, [known])
    cosine = float(np.clip(pair.vectors[0] @ pair.vectors[1], -1, 1))
    return Comparison(round(cosine, 6), *(UNKNOWN if problems else verdict), problems)


def to_tile(seen: DescribedCrop, title: str) -> Tile:
    return Tile(seen.image, title, seen.name, seen.described)


def describe_match(similarity: float, probability: float | None, verdict: Verdict) -> str:
    return f"{similarity:.2f}, {verdict}" + ("" if probability is None else f" ({probability:.0%})")
