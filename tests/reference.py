"""Plain loops that the fast code is held to."""

import math

import numpy as np
from hypothesis import strategies as st

from aaver.retrieval.distances import unit_vectors


@st.composite
def vector_sets(draw):
    """Queries and a gallery of a few unit vectors, often with ties and duplicates."""
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    queries, gallery, length = (draw(st.integers(1, most)) for most in (6, 30, 6))
    vectors = random.normal(size=(queries + gallery, length))
    if draw(st.booleans()):
        vectors = np.sign(vectors)
    if draw(st.booleans()):
        vectors = vectors[random.integers(len(vectors), size=len(vectors))]
    unit = unit_vectors(vectors)
    return unit[:queries], unit[queries:]


def cosine_distance(a, b):
    return 1 - math.fsum(float(x) * float(y) for x, y in zip(a, b, strict=True))


def rerank(queries, gallery, k1, k2, lambda_):
    vectors = [*queries, *gallery]
    everyone = range(len(vectors))
    raw = [[cosine_distance(a, b) for b in vectors] for a in vectors]
    order = [sorted(everyone, key=lambda q, p=p: (q != p, raw[p][q], q)) for p in everyone]
    d = [[max(value, 0) / max(*row, 1e-6) for value in row] for row in raw]

    def reciprocal(p, k):
        return {q for q in order[p][: k + 1] if p in order[q][: k + 1]}

    v = np.zeros((len(vectors), len(vectors)))
    for p in everyone:
        start = reciprocal(p, k1)
        members = set(start)
        for q in start:
            theirs = reciprocal(q, round(k1 / 2))
            if 3 * len(theirs & start) > 2 * len(theirs):
                members |= theirs
        for q in members:
            v[p, q] = math.exp(-d[p][q])
        v[p] /= v[p].sum()
    v = np.array([v[order[p][:k2]].mean(axis=0) for p in everyone])

    result = np.zeros((len(queries), len(gallery)))
    for p, g in np.ndindex(result.shape):
        m = np.minimum(v[p], v[len(queries) + g]).sum()
        result[p, g] = (1 - lambda_) * (1 - m / (2 - m)) + lambda_ * d[p][len(queries) + g]
    return result


def score(distances, is_match, ignored):
    """Return plain AP, trapezoid AP, the first match's rank and INP, or None with no match."""
    kept = [g for g in range(len(distances)) if not ignored[g]]
    hits = [is_match[g] for g in sorted(kept, key=lambda g: (distances[g], is_match[g]))]
    if not any(hits):
        return None
    found, previous, plain, trapezoid = 0, 1.0, 0.0, 0.0
    for rank, hit in enumerate(hits, start=1):
        found += hit
        if hit:
            plain += found / rank / sum(hits)
            trapezoid += (previous + found / rank) / 2 / sum(hits)
            last = rank
        previous = found / rank
    return plain, trapezoid, hits.index(True) + 1, found / last
