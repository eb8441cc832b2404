"""Spreading work over a Ray cluster. Workers only compute, so one that dies is simply replaced."""

import logging
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray

from aaver import parallel
from aaver.errors import AaverError, one_line
from aaver.parallel import Item, Result, bounded_map

RETRIES = 5
STREAM_CORES = 4
GPU_SHARE = 0.25


class Cluster:
    """`parallel.Workers` on Ray. Every machine must see the files under the same paths."""

    batches_a_job = 8

    def __init__(self, uses_gpu: bool) -> None:
        self._gpus = GPU_SHARE * uses_gpu
        machines = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        self._cores = [int(each.get("CPU", 0)) for each in machines]
        if uses_gpu and not any(each.get("GPU") for each in machines):
            raise AaverError("cannot use CUDA: the Ray cluster has no GPU")

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        start = self._starter(_call, work, cores=1)
        return bounded_map(start, _result, items, 4 * max(sum(self._cores), 2))

    def stream(
        self, work: Callable[[Item], Iterator[Result]], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Ray runs a lost job again from its start, and passes on only the results that are new."""
        jobs = list(items)
        cores = max(1, min(STREAM_CORES, max(self._cores), sum(self._cores) // max(len(jobs), 1)))
        waiting = map(self._starter(_generate, work, cores), jobs)
        running = list(islice(waiting, 2 * max(sum(self._cores), 2)))
        while running:
            ready: Any = ray.wait(running)[0][0]
            if (reference := next(ready, None)) is None:
                running.remove(ready)
                running += islice(waiting, 1)
            else:
                yield _result(reference)

    def _starter(self, task: Any, work: object, cores: int) -> Callable[[Any], Any]:
        # Inside a tuple, Ray passes the reference on as it is, and a worker fetches the model once.
        shared = (ray.put(pickle.dumps(work)), str(Path.cwd()), cores)
        needs = ray.remote(num_cpus=cores, num_gpus=self._gpus, max_retries=RETRIES, max_calls=0)
        return partial(needs(task).remote, shared)


@contextmanager
def connected(address: str, uses_gpu: bool) -> Iterator[Cluster]:
    """Join the cluster at an address, or start one for `local`. A program's own stays as it is."""
    if ray.is_initialized():
        yield Cluster(uses_gpu)
        return
    try:
        with _private() if address == "local" else nullcontext():
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError) as error:
        advice = (
            ""
            if address == "local"
            else (
                f". This machine must run a node of it: ray start --address={address} --num-cpus=0"
            )
        )
        raise AaverError(
            f"cannot join the Ray cluster at {address}: {one_line(error)}{advice}"
        ) from None
    try:
        yield Cluster(uses_gpu)
    finally:
        ray.shutdown()


@contextmanager
def _private() -> Iterator[None]:
    """Keep a cluster that starts now to this machine.

    By default, Ray listens on the network. Its dashboard process starts even when it is switched
    off, and asks the clouds' metadata addresses where it runs. No public option stops either.
    """
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with patch.dict(os.environ, settings), ExitStack() as patches:
        try:
            patches.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            patches.enter_context(patch("ray._private.node.Node.start_api_server"))
        except (AttributeError, ImportError) as error:
            raise AaverError(
                f"Ray {ray.__version__} cannot be kept to this machine ({error}), so it was not "
                "started; leave out --ray, or install the version that aaver's extra names"
            ) from None
        yield


@lru_cache(maxsize=1)
def _prepared(reference: Any, folder: str, cores: int) -> Any:
    with suppress(OSError):  # then only relative paths fail, each by name
        os.chdir(folder)
    parallel.WORKERS = cores
    return pickle.loads(ray.get(reference))


def _call(shared: tuple[Any, str, int], item: object) -> Any:
    return _prepared(*shared)(item)


def _generate(shared: tuple[Any, str, int], item: object) -> Iterator[Any]:
    yield from _prepared(*shared)(item)


def _result(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), AaverError | OSError):
            raise cause from None
        raise AaverError(f"the Ray cluster failed: {one_line(error)[-300:]}") from None
