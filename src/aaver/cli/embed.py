from pathlib import Path
from typing import Annotated

import typer

import aaver
from aaver.cli.common import DeviceOption, ModelOption, RayOption, exit_if_left_out


def embed(
    sources: Annotated[
        list[Path], typer.Argument(help="Images, folders, label files or data sets.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="Where the arrays go.")],
    model: ModelOption = None,
    device: DeviceOption = "cpu",
    ray: RayOption = None,
) -> None:
    """Write each image's vector, key-points and orientation."""
    from aaver.datasets import read_images
    from aaver.inference.vector_file import check_vector_file, write_vectors

    check_vector_file(out)
    records = read_images(sources)
    images = [record.image for record in records]
    described = aaver.Embedder(model, device).describe(
        images, skip_bad=True, progress=True, ray=ray
    )
    if len(described.rows):
        write_vectors(out, [record.path for record in records], described)
        print(f"{out}: {len(described.rows)} vectors of {described.embedding.shape[1]}")
    exit_if_left_out(described.failed)
