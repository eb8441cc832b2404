"""The HTML report: one page that needs no other file."""

import base64
import io
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from aaver.datasets import Record
from aaver.errors import ImageError
from aaver.evaluation.metrics import APKind, Outcome, average_precision
from aaver.evaluation.pose_metrics import PoseErrors
from aaver.files import replacing
from aaver.images import read_image
from aaver.inference.embedder import Descriptions
from aaver.outputs import head
from aaver.pose import KEYPOINTS, ORIENTATIONS

WORST_QUERIES = 12
MOST_CAMERAS = 24
THUMBNAIL = (160, 160)


class Cell(NamedTuple):
    value: float
    samples: int


class Matrix(NamedTuple):
    rows: Sequence[str]
    columns: Sequence[str]
    cells: dict[tuple[str, str], Cell]


def is_report(path: Path) -> bool:
    """Every version's has a title of this form, and then styles of its own."""
    return bool(
        re.match(rb"\s*<!doctype html>.*<title>[^<]* on [^<]*</title>\s*<style>", head(path), re.S)
    )


def write_report(
    path: Path,
    scores: dict[str, Any],
    records: Sequence[Record],
    outcomes: list[Outcome],
    described: Descriptions | None,
    pose: PoseErrors | None,
) -> None:
    kind = scores["ap"]
    cameras = [record.camera for record in records]
    busiest = sorted(c for c, _ in Counter(filter(None, cameras)).most_common(MOST_CAMERAS))
    facings = [_facing(record, row, described) for row, record in enumerate(records)]
    precision = {o.query: 100 * average_precision(o.wrong_before, kind) for o in outcomes}
    # One query a vehicle, or a single hard vehicle would fill the list.
    falling = sorted(outcomes, key=lambda outcome: -precision[outcome.query])
    worst = {records[outcome.query].vehicle: outcome for outcome in falling}.values()

    # Escaping keeps the names of files, vehicles and cameras text.
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    page = templates.get_template("report.html").render(
        scores=scores,
        records=records,
        camera_count=len(set(cameras) - {None}),
        most_cameras=MOST_CAMERAS,
        by_camera=pair_matrix(outcomes, cameras, busiest, kind),
        by_orientation=pair_matrix(outcomes, facings, ORIENTATIONS, kind),
        confusion=pose and _confusion(pose),
        keypoint_errors=pose and _keypoint_errors(pose),
        worst=sorted(worst, key=lambda outcome: precision[outcome.query])[:WORST_QUERIES],
        precision=precision,
        thumbnail=_thumbnail,
    )
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")


def pair_matrix(
    outcomes: list[Outcome], groups: Sequence[str | None], names: Sequence[str], kind: APKind
) -> Matrix:
    """mAP by the query's group and its matches' group, against all images of other vehicles."""
    precisions = defaultdict(list)
    for outcome in outcomes:
        of_matches = np.array([groups[row] for row in outcome.matches], dtype=object)
        if (own := groups[outcome.query]) in names:
            for other in set(of_matches).intersection(names):
                wrong_before = outcome.wrong_before[of_matches == other]
                precisions[str(own), other].append(100 * average_precision(wrong_before, kind))
    return Matrix(
        [name for name in names if any(name == pair[0] for pair in precisions)],
        [name for name in names if any(name == pair[1] for pair in precisions)],
        {pair: Cell(float(np.mean(values)), len(values)) for pair, values in precisions.items()},
    )


def _facing(record: Record, row: int, described: Descriptions | None) -> str | None:
    if record.orientation is not None:
        return ORIENTATIONS[record.orientation]
    return None if described is None else described.facing(row)


def _confusion(pose: PoseErrors) -> Matrix:
    cells = {
        (ORIENTATIONS[row], ORIENTATIONS[column]): Cell(100 * n / pose.confusion[row].sum(), int(n))
        for (row, column), n in np.ndenumerate(pose.confusion)
        if n
    }
    return Matrix(ORIENTATIONS, ORIENTATIONS, cells)


def _keypoint_errors(pose: PoseErrors) -> dict[str, Cell]:
    visible = (column[~np.isnan(column)] for column in pose.distances.T)
    return {
        name: Cell(errors.mean(), len(errors))
        for name, errors in zip(KEYPOINTS, visible, strict=True)
        if len(errors)
    }


def _thumbnail(record: Record) -> str | None:
    try:
        image = read_image(record.image)
    except ImageError:  # vectors can be scored without their images
        return None
    image.thumbnail(THUMBNAIL)
    image.save(buffer := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
