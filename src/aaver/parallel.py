"""Work on several threads, with the results in order and the memory bounded."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Job = TypeVar("Job")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = min(CORES, 16)


class Workers(Protocol):
    """Where work runs: on this machine's threads, or on a cluster."""

    batches_a_job: int  # of a network's, so that a job is worth sending

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield the results in order."""

    def stream(
        self, work: Callable[[Item], Iterator[Result]], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield what `work` yields. Each item's results are in order; the items' may mingle."""


class Threads:
    batches_a_job = 1

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return ordered_map(work, items)

    def stream(
        self, work: Callable[[Item], Iterator[Result]], items: Iterable[Item]
    ) -> Iterator[Result]:
        return chain.from_iterable(map(work, items))


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def ordered_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `Executor.map`, but it takes only a few items more than it has yielded."""
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2:  # not worth a thread
        yield from map(work, first)
        return
    with ThreadPoolExecutor(WORKERS) as pool:
        yield from bounded_map(
            lambda item: pool.submit(work, item), Future.result, chain(first, rest), 2 * WORKERS
        )


def bounded_map(
    start: Callable[[Item], Job], finish: Callable[[Job], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Yield the results in order, with at most `ahead` jobs begun beyond the awaited one."""
    pending: deque[Job] = deque()
    for item in items:
        pending.append(start(item))
        if len(pending) > ahead:
            yield finish(pending.popleft())
    while pending:
        yield finish(pending.popleft())
