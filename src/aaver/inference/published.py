"""SigLIP as Google published it, under Apache-2.0. Each tower is downloaded when it is needed."""

from aaver.inference.building import Weights
from aaver.inference.hub import Download, read_tensors

REPOSITORY = "google/siglip-base-patch16-224"
REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"


def _piece(title: str, file: str, start: int, stop: int, sha256: str) -> Download:
    return Download(title, REPOSITORY, REVISION, file, start, stop, sha256)


HEADER = _piece(
    "the list of SigLIP's weights",
    "model.safetensors",
    8,
    48_440,
    "ea2755042697e0167383a7bf57112dd9ee82ea6ddba1796b6e63d959960439b5",
)
TEXT = _piece(
    "SigLIP's text tower",
    "model.safetensors",
    48_448,
    441_135_424,
    "9b4c6dbb7c7c8ab334bcfef5512c41fa61e9a02b088a650d848d15a432094244",
)
VISION = _piece(
    "SigLIP's image tower",
    "model.safetensors",
    441_135_424,
    812_672_320,
    "89850951e5b57d1446b847d41cc1bbb5290aa0cf75d58d6df26b9ad3245cb632",
)
TOKENIZER = _piece(
    "SigLIP's tokenizer",
    "tokenizer.json",
    0,
    2_399_357,
    "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
)


def vision_weights() -> Weights:
    return read_tensors(HEADER, VISION, "vision_model.")


def text_weights() -> Weights:
    return read_tensors(HEADER, TEXT, "text_model.")
