"""A search over HTTP against the same call in Python, and 16 clients during an `add`.

    python benchmarks/server.py GALLERY IMAGES

GALLERY is one that `gallery.py` has filled. IMAGES are added to it, again and again.
"""

import itertools
import statistics
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import aaver
from aaver.datasets import read_images
from measure import AAVER, median_ms, seconds, serving

CLIENTS, SECONDS = 16, 60

location, images = sys.argv[1:]
paths = [record.path for record in read_images(images)][:200]
with aaver.Gallery(location) as gallery, serving(location) as (client, memory):

    def search(path):
        client.post("/api/search", files={"files": path.read_bytes()})

    def until_the_end(job, inputs):
        running = itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(inputs))
        return [seconds(job, each) for each in running]

    def add(_):
        command = [*AAVER, "add", location, images, "--camera", uuid.uuid4().hex]
        subprocess.run(command, check=True, capture_output=True)

    python, http = (median_ms(job, paths) for job in (gallery.search, search))
    print(f"One search: Python {python:.1f} ms, HTTP {http:.1f} ms, {http / python:.2f}×")
    end, before, sizes = time.monotonic() + SECONDS, gallery.info()["sightings"], []
    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        adder = pool.submit(until_the_end, add, [None])
        clients = [pool.submit(until_the_end, search, paths) for _ in range(CLIENTS)]
        for _ in range(6):
            time.sleep(SECONDS / 6)
            sizes.append(round(memory()))
    adder.result()
    waits = [wait for each in clients for wait in each.result()]  # any error is raised here
    print(
        f"{len(waits)} searches, median {statistics.median(waits):.2f} s, most {max(waits):.2f} s"
    )
    print(f"{gallery.info()['sightings'] - before} added; the server's MiB, every 10 s: {sizes}")
