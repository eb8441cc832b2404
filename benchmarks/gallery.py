"""Searching a large gallery against faiss's exact `IndexFlatIP`, and adding to it.

    python benchmarks/gallery.py COUNT GALLERY IMAGES

GALLERY is a new file or an empty PostgreSQL database, and is left filled. The sightings are
synthetic, and have no crops. IMAGES is a folder of real crops.
"""

import sys
import tempfile
import time
import uuid
from functools import partial
from pathlib import Path

import faiss
import numpy as np

import aaver
from aaver.api.matching import Query
from aaver.datasets import read_images
from aaver.gallery.sightings import stream_rows
from aaver.gallery.site import read_site
from aaver.inference.embedder import Description
from aaver.times import from_stored
from measure import AAVER, median_ms, run
from synthetic import START, STEP, fill

QUERIES = 100


def at_its_best(search, queries):
    """For one query, faiss may be faster on one thread than on all."""
    times = []
    for threads in (1, faiss.omp_get_max_threads()):
        faiss.omp_set_num_threads(threads)
        times.append(median_ms(search, queries))
    return min(times)


def searching(gallery, count, queries):
    """The peer holds the centred vectors, so its answers are those of an exact default search."""
    flat = faiss.IndexFlatIP(queries.shape[1])
    with gallery.database.reading() as connection:
        site = read_site(connection)
        for rows in stream_rows(connection):
            flat.add(site.centre(rows.vectors, rows.cameras))
        centred = site.centre(queries)
    for share in (1, 0.5, 0.001):
        first = round(count * (1 - share))
        since = from_stored(START + STEP * first, gallery.zone) if first else None
        kept = faiss.IDSelectorRange(first, count)
        exact = partial(
            flat.search, k=10, params=faiss.SearchParameters(sel=kept) if first else None
        )

        def ours(vector, since=since):
            return [
                match.id - 1
                for match in gallery.search(Query("", Description(vector)), since=since)
            ]

        truth = exact(centred)[1]
        recall = np.mean([np.isin(t, ours(q)) for q, t in zip(queries, truth, strict=True)])
        own, peer = median_ms(ours, queries), at_its_best(exact, centred[:30, None])
        print(
            f"{share:6.1%} kept: {own:.1f} ms, flat {peer:.1f} ms, "
            f"{peer / own:.1f}×, recall {recall:.3f}"
        )


def commands(location, images, folder):
    paths = [record.path for record in read_images(images)]
    print("aaver search:", run(*AAVER, "search", location, paths[0], rounds=3))
    embed = run(*AAVER, "embed", images, "--out", folder / "vectors.npz")
    print(f"aaver embed: {embed}, {len(paths) / embed.seconds:.0f} images a second")
    for name, target in (("a new file", folder / "new.db"), ("this gallery", location)):
        add = run(*AAVER, "add", target, images, "--camera", uuid.uuid4().hex)
        print(f"aaver add to {name}: {add}, {embed.seconds / add.seconds:.0%} of embed's rate")
    stored = (folder / "new.db").stat().st_size - len(aaver.Embedder().file.content)
    crops = sum(path.stat().st_size for path in paths)
    print(f"Bytes a sighting: {stored // len(paths)}, of which the crop {crops // len(paths)}")


def main(count, location, images):
    with aaver.Gallery(location) as gallery, tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        queries = fill(gallery, int(count)).again(QUERIES)
        filled = time.perf_counter()
        gallery.search(1)
        print(f"Stored in {filled - start:.0f} s, indexed in {time.perf_counter() - filled:.0f} s")
        searching(gallery, int(count), queries)
        commands(location, images, Path(folder))


main(*sys.argv[1:])
