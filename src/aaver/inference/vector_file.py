"""The .npz file that `aaver embed` writes and `aaver evaluate --vectors` reads."""

import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aaver.errors import AaverError, UsageError
from aaver.files import replacing
from aaver.inference.embedder import Descriptions
from aaver.outputs import check_output

ARRAYS = {"paths", "embeddings", "keypoints", "orientations", "types", "colours"}


def check_vector_file(path: Path) -> None:
    def is_earlier(path: Path) -> bool:
        with np.load(path, allow_pickle=False) as file:
            return {"paths", "embeddings"} <= set(file) <= ARRAYS

    if path.suffix.lower() != ".npz":
        raise UsageError(f"{path}: the name must end in .npz")
    check_output(path, "a file of vectors", is_earlier)


def write_vectors(path: Path, images: Sequence[Path], described: Descriptions) -> None:
    arrays: dict[str, Any] = {
        "paths": np.array([str(images[row]) for row in described.rows], dtype=str),
        "embeddings": described.embedding,
        "keypoints": described.keypoints,
        "orientations": described.orientation,
        "types": described.type,
        "colours": described.colour,
    }
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **{name: array for name, array in arrays.items() if array is not None})


def read_vectors(path: Path, images: Sequence[Path]) -> NDArray[Any]:
    """Return each image's vector (N, D). The file may have been made in another folder."""
    names, vectors = _load(path)
    rows_of = _rows_by_ending(names)
    endings = {image: _longest_ending(image, rows_of) for image in images}
    if missing := [image for image, ending in endings.items() if not ending]:
        raise AaverError(f"{path}: no vector for {len(missing)} images, such as {missing[0]}")
    for ending, takers in Counter(endings.values()).items():
        rows = rows_of[ending]
        differ = len(rows) > 1 and not np.allclose(vectors[rows], vectors[rows[0]], atol=1e-4)
        if differ or takers > len(rows):
            raise AaverError(
                f"{path}: {'/'.join(ending)} could be several images; store paths with folders"
            )
    return vectors[[rows_of[endings[image]][0] for image in images]]


def _load(path: Path) -> tuple[list[str], NDArray[Any]]:
    try:
        with np.load(path, allow_pickle=False) as file:
            names, vectors = file["paths"].astype(str), file["embeddings"]
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise AaverError(
            f"{path}: not an .npz file with 'paths' as text and 'embeddings' as numbers"
        ) from error
    if names.ndim != 1 or vectors.ndim != 2 or len(names) != len(vectors):
        raise AaverError(f"{path}: paths {names.shape} do not go with embeddings {vectors.shape}")
    return names.tolist(), vectors


def _rows_by_ending(names: list[str]) -> dict[tuple[str, ...], list[int]]:
    """Index the paths by what is left of them without the folder that they all share."""
    paths = [PureWindowsPath(name).parts for name in names]
    shared = 0
    while paths and all(p[shared] == paths[0][shared] and len(p) > shared + 1 for p in paths):
        shared += 1
    rows: dict[tuple[str, ...], list[int]] = {}
    for row, parts in enumerate(paths):
        rows.setdefault(parts[shared:], []).append(row)
    return rows


def _longest_ending(image: Path, known: dict[tuple[str, ...], list[int]]) -> tuple[str, ...]:
    parts = image.absolute().parts
    return next((parts[i:] for i in range(len(parts)) if parts[i:] in known), ())
