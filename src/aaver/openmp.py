"""On macOS, PyTorch and faiss each bring an OpenMP library, and two in one process crash it."""

import sys

from aaver.errors import AaverError


def refuse_beside(other: str) -> None:
    """Call this before importing one of the two."""
    if sys.platform == "darwin" and other in sys.modules:
        raise AaverError(
            "on macOS, PyTorch and faiss cannot share a process, and this one has loaded "
            f"{other}; train in one program, and use a large gallery in another"
        )
