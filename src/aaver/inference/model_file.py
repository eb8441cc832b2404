"""Opening a model file with ONNX Runtime."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from aaver.errors import AaverError, UsageError, one_line
from aaver.files import PathLike
from aaver.inference.card import Card
from aaver.inference.shipped import locate

Device = Literal["cpu", "cuda"]

INPUT = "images"
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


def open_session(content: bytes, source: object, device: Device = "cpu") -> Any:
    """Return a session that runs on the calling thread alone. Callers bring their own threads."""
    if device not in PROVIDERS:
        raise UsageError(f"the device must be cpu or cuda, not {device!r}")
    provider = PROVIDERS[device]
    if provider not in onnxruntime.get_available_providers():
        raise AaverError(
            "cannot use CUDA: this ONNX Runtime is built for the CPU only; "
            "run pip uninstall onnxruntime, then pip install 'onnxruntime-gpu[cuda,cudnn]'"
        )
    if device == "cuda":
        onnxruntime.preload_dlls()
    onnxruntime.disable_telemetry_events()  # for a program that imported it before aaver
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # failures are raised, and reported once
    try:
        session = onnxruntime.InferenceSession(content, options, [provider], enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise AaverError(f"{source}: cannot be loaded as ONNX ({one_line(error)})") from error
    if session.get_providers()[0] != provider:
        raise AaverError("cannot use CUDA: no GPU was found, or its driver or cuDNN did not load")
    return session


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class ModelFile:
    """A network and its card, from a path or from a model file's content."""

    def __init__(self, model: PathLike | bytes | None = None, device: Device = "cpu") -> None:
        self.path = Path("the stored model") if isinstance(model, bytes) else locate(model)
        self.content = model if isinstance(model, bytes) else self.path.read_bytes()
        self.device = device
        self._session = open_session(self.content, self.path, device)
        self.card = Card.from_metadata(self._session.get_modelmeta().custom_metadata_map, self.path)
        self.outputs = [output.name for output in self._session.get_outputs()]
        inputs = [(each.name, each.type, each.shape[1:]) for each in self._session.get_inputs()]
        shape = [self.card.height, self.card.width, 3]
        if inputs != [(INPUT, "tensor(uint8)", shape)] or "embedding" not in self.outputs:
            raise AaverError(f"{self.path}: it does not take {INPUT} {shape} to an 'embedding'")
        self._fixed_batch = self._session.get_inputs()[0].shape[0]

    def __reduce__(self) -> tuple[object, ...]:
        """Another machine gets the file's content, and opens a session of its own."""
        return ModelFile, (self.content, self.device)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.content)

    def run(self, pixels: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
        """RGB pixels (N, height, width, 3) to the outputs by name. Threads may call it at once."""
        # Imported networks often take one batch size only, so the last batch is filled up.
        size = self._fixed_batch if isinstance(self._fixed_batch, int) else len(pixels)
        batches = np.resize(pixels, (-(-len(pixels) // size), size, *pixels.shape[1:]))
        results = [self._session.run(None, {INPUT: batch}) for batch in batches]
        return {
            name: np.concatenate(parts)[: len(pixels)]
            for name, *parts in zip(self.outputs, *results, strict=True)
        }
