"""Timing calls, whole processes and a server."""

import re
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from typing import NamedTuple

import httpx
import psutil

AAVER = [sys.executable, "-m", "aaver"]
# A child starts with its parent's peak memory, so a small process stands between the two.
BETWEEN = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Run(NamedTuple):
    seconds: float
    mebibytes: float
    printed: str

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.mebibytes:.0f} MiB"


def run(*command, rounds=1):
    """Return the round with the median time."""
    runs = []
    for _ in range(rounds):
        output = subprocess.check_output(
            [sys.executable, "-c", BETWEEN, *map(str, command)], text=True
        )
        printed, _, figures = output.strip().rpartition("\n")
        runs.append(Run(*map(float, figures.split()), printed))
    return sorted(runs)[rounds // 2]


def seconds(job, *arguments):
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def median_ms(job, inputs):
    return 1000 * statistics.median(seconds(job, each) for each in inputs)


@contextmanager
def serving(location):
    """Yield a client that raises on an error, and a function that returns the server's MiB."""
    with subprocess.Popen(
        [*AAVER, "serve", location, "--port=0"], stderr=subprocess.PIPE, text=True
    ) as server:
        url = re.search(r"http://\S+", server.stderr.readline())[0]
        hooks = {"response": [httpx.Response.raise_for_status]}
        try:
            with httpx.Client(
                base_url=url, timeout=600, trust_env=False, event_hooks=hooks
            ) as client:
                yield client, lambda: psutil.Process(server.pid).memory_info().rss / 2**20
        finally:
            server.terminate()
