"""The models that have a name. Two are put together in the user's cache when first used."""

import hashlib
from pathlib import Path

from aaver.errors import AaverError
from aaver.files import PathLike

BUNDLED = Path(__file__).parent.parent / "bundled"
MODEL, WEIGHTS = "model.onnx", "weights.safetensors"
ASSEMBLED = ("strong", "open")
NAMES = ("bundled", *ASSEMBLED)
MAX_BYTES = 2**31  # protobuf's own limit
# Raise it when `assembly.py` comes to write another graph from the same weights.
ASSEMBLY = 1


def locate(model: PathLike | None, name: str = MODEL) -> Path:
    """Return the file that a path, a run's folder, a model's name or None stands for."""
    path = BUNDLED if model is None or str(model) == "bundled" else Path(model)
    path = path / name if path.is_dir() else path
    if str(model) in ASSEMBLED and not path.is_file():  # a user's own run of that name comes first
        ours = BUNDLED / f"{model}.safetensors"
        return ours if name == WEIGHTS else _assembled(ours)
    if not path.is_file():
        raise AaverError(
            f"{path}: no such file; give a finished run's folder or its {name}, "
            f"or one of {', '.join(NAMES)}"
        )
    if path.stat().st_size > MAX_BYTES:
        raise AaverError(f"{path}: larger than the limit of 2 GiB")
    return path


def _assembled(ours: Path) -> Path:
    from filelock import FileLock

    from aaver.inference.hub import DownloadError, cache_folder

    sources = hashlib.sha256(b"%d" % ASSEMBLY + ours.read_bytes() + (BUNDLED / MODEL).read_bytes())
    path = cache_folder() / f"{ours.stem}-{sources.hexdigest()[:12]}.onnx"
    if path.exists():
        return path
    from aaver.inference.assembly import write_assembled

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        try:
            if not path.exists():
                write_assembled(ours, path)
        except DownloadError as error:
            raise DownloadError(
                f"{error}. Run the command again to go on. Without a network, run "
                f"'aaver info {ours.stem}' on a computer that has one and this version of aaver, "
                f"and copy the file that it names to {path}"
            ) from error
    return path
