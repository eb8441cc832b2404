"""Choosing where models run."""

from contextlib import AbstractContextManager, nullcontext

from aaver.errors import needs_extra
from aaver.inference.model_file import Device
from aaver.parallel import Threads, Workers


def workers_at(ray: str | None, device: Device) -> AbstractContextManager[Workers]:
    """`ray` is a cluster's address, `local` for a new one on this machine, or None for threads."""
    if ray is None:
        return nullcontext(Threads())
    with needs_extra("ray"):
        from aaver.inference.cluster import connected
    return connected(ray, uses_gpu=device == "cuda")
