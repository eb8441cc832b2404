"""Re-ranking and scoring against fast-reid, on clustered vectors of 512.

    python benchmarks/retrieval.py [veri] [veri-wild]

Each job runs in a process of its own. Its time starts from the vectors, and its memory is the
peak of the whole process, the vectors included.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import peers
from aaver import Reranking, rerank
from aaver.evaluation import metrics
from aaver.retrieval.distances import cosine_distances, unit_vectors
from aaver.retrieval.neighbours import all_neighbours

# Queries, gallery images, vehicles, cameras.
SIZES = {"veri": (1678, 11_579, 200, 20), "veri-wild": (10_000, 128_517, 10_000, 174)}
LENGTH = 512
# The peer's scoring needs 15 GB for all of VERI-Wild's queries, and its time is
# linear in them, so there it gets a sample.
PEER_SAMPLE = 250


def clustered(size):
    """Vehicles cluster in makes, and cameras and noise blur them to about a real model's mAP."""
    queries, gallery, vehicle_count, camera_count = SIZES[size]
    random = np.random.default_rng(0)

    def normal(count):
        return random.standard_normal((count, LENGTH), np.float32)

    makes = normal(vehicle_count // 10)
    centres = makes[random.integers(len(makes), size=vehicle_count)] + 0.45 * normal(vehicle_count)
    vehicles = random.integers(vehicle_count, size=queries + gallery)
    cameras = random.integers(camera_count, size=queries + gallery)
    looks, vectors = 0.3 * normal(camera_count), normal(queries + gallery)
    for rows in np.array_split(np.arange(len(vectors)), 100):
        part = random.uniform(1, 1.6, (len(rows), 1)) * vectors[rows]
        part += centres[vehicles[rows]] + looks[cameras[rows]]
        vectors[rows] = part / np.linalg.norm(part, axis=1, keepdims=True)
    labels = metrics.Labels(vehicles, cameras, np.arange(len(vectors)))
    asked, held = slice(queries), slice(queries, None)
    return vectors[asked], vectors[held], labels.take(asked), labels.take(held)


def without_ties(queries, gallery, asked, held):
    """Drop the vectors whose k-th and next neighbour are too close for the peer's float32."""
    vectors, cuts = unit_vectors(np.concatenate([queries, gallery])), np.array([6, 11, 21])
    kept = np.arange(len(vectors))
    while True:
        distances = all_neighbours(vectors[kept], cuts[-1] + 1).distances
        tied = (distances[:, cuts] - distances[:, cuts - 1]).min(axis=1) < 5e-7
        if not tied.any():
            break
        kept = kept[~tied]
    print(f"  ties aside: {len(vectors) - len(kept)} of {len(vectors)} vectors dropped")
    first, second = kept[kept < len(queries)], kept[kept >= len(queries)] - len(queries)
    return queries[first], gallery[second], asked.take(first), held.take(second)


def our_map(blocks, asked, held):
    outcomes = metrics.rank_matches(blocks, asked, held)
    return np.mean([metrics.average_precision(outcome.wrong_before) for outcome in outcomes])


def peer_map(distances, asked, held):
    score = peers.load("fastreid/evaluation/rank.py").evaluate_rank
    return np.mean(score(distances, asked.vehicles, held.vehicles, asked.cameras, held.cameras)[1])


def our_reranking(queries, gallery, *_):
    rerank(queries, gallery, top=100)


def peer_reranking(queries, gallery, *_):
    def euclidean(a, b):
        return np.sqrt(np.maximum(2 - 2 * a @ b.T, 0))

    pairs = (queries, gallery), (queries, queries), (gallery, gallery)
    return peers.load("fastreid/evaluation/rerank.py").re_ranking(*(euclidean(*p) for p in pairs))


def all_pairs_product(queries, gallery, *_):
    vectors = np.concatenate([queries, gallery])
    block = np.empty((2048, len(vectors)), np.float32)
    for start in range(0, len(vectors), len(block)):
        rows = vectors[start : start + len(block)]
        np.matmul(rows, vectors.T, out=block[: len(rows)])


def our_scoring(queries, gallery, asked, held):
    return our_map(cosine_distances(unit_vectors(queries), unit_vectors(gallery)), asked, held)


def peer_queries(count):
    return count if count < 2000 else PEER_SAMPLE


def peer_scoring(queries, gallery, asked, held):
    rows = slice(peer_queries(len(queries)))
    return peer_map(1 - queries[rows] @ gallery.T, asked.take(rows), held)


def peer_sort_alone(queries, gallery, *_):
    """What the peer would still spend with its optional Cython scorer."""
    np.argsort(1 - queries[: peer_queries(len(queries))] @ gallery.T, axis=1)


def _timed(job, size):
    data = clustered(size)
    start = time.perf_counter()
    result = job(*data)
    seconds = time.perf_counter() - start
    return result, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(job, size, scale=1):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        result, seconds, mebibytes = pool.submit(_timed, job, size).result()
    note = f"  (time of {PEER_SAMPLE} queries × {scale:g})" if scale > 1 else ""
    print(f"  {job.__name__:18} {seconds * scale:8.2f} s {mebibytes:7.0f} MiB{note}", flush=True)
    return result, seconds * scale, mebibytes


def compare(size):
    print(size)
    scale = SIZES[size][0] / peer_queries(SIZES[size][0])
    score, ours, _ = measure(our_scoring, size)
    peer_score, theirs, _ = measure(peer_scoring, size, scale)
    _, sort, _ = measure(peer_sort_alone, size, scale)
    print(f"  scoring: {theirs / ours:.1f}× the peer, {sort / ours:.1f}× its sort; mAP {score:.6f}")
    _, ours, our_memory = measure(our_reranking, size)
    _, product, _ = measure(all_pairs_product, size)
    print(f"  re-ranking: {ours / product:.2f}× the time of the product")
    if size != "veri":
        return
    _, theirs, their_memory = measure(peer_reranking, size)
    share = our_memory / their_memory
    print(f"  re-ranking: {theirs / ours:.1f}× the peer, in {share:.1%} of its memory")
    print(f"  mAP, ours and the peer's: {score:.7f} {peer_score:.7f}")
    queries, gallery, asked, held = without_ties(*clustered(size))
    expected = peer_reranking(queries, gallery)
    blocks = Reranking().distances(unit_vectors(queries), unit_vectors(gallery))
    distances = np.concatenate([block.copy() for block in blocks])
    apart = np.abs(distances - expected)
    print(f"  distances: largest difference {apart.max():.1e}; {(apart > 1e-5).sum()} above 1e-5")
    score, peer_score = our_map([distances], asked, held), peer_map(expected, asked, held)
    print(f"  re-ranked mAP, ours and the peer's: {score:.7f} {peer_score:.7f}")


if __name__ == "__main__":
    for name in ("rank", "rerank"):
        peers.load(f"fastreid/evaluation/{name}.py")  # installed before any clock starts
    for size in sys.argv[1:] or SIZES:
        compare(size)
