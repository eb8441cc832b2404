"""Fit `DEFAULT_WEIGHTS`, show what each `SAME_FROM` would give, and measure `STRANGERS`.

    python scripts/fit_verdicts.py HELD_OUT.csv

HELD_OUT.csv is veri-train-held-out.csv from `scripts/label_data.py`, which no model has seen.
The weights serve a model that has none of its own, such as one that a user has trained.
"""

import sys

import numpy as np

import aaver
from aaver.coding import codes
from aaver.evaluation.calibrating import Searches, fit_weights, mock_searches
from aaver.retrieval.evidence import STRANGERS, facings_of, to_probability
from aaver.retrieval.judging import Judge
from aaver.retrieval.site import Site

MODELS = ("bundled", "strong", "open")


def by_end(card, described, records):
    """Search among all the pictures, and among those of one end, as many sites see only that."""
    found = {}
    for end in ("",) if described.orientation is None else ("", "front", "rear"):
        rows = [n for n in range(len(records)) if (described.facing(n) or "").endswith(end)]
        found[end or "all"] = mock_searches(described.take(rows), [records[n] for n in rows], card)
    return found


def fitted(sites):
    pooled = Searches(*map(np.concatenate, zip(*sites.values(), strict=True)))
    is_judged = np.isfinite(pooled.clues).all(axis=1)  # `open` needs a site to judge by
    return fit_weights(Searches._make(each[is_judged] for each in pooled), pull=0).round(2)


def log_density(card, described, records):
    """Return that of the standings of strangers on two cameras, at the places of `STRANGERS`."""
    site, cameras = Site.from_vectors(described.embedding, [r.camera for r in records])
    judge, vehicles = Judge.of(card, site), codes(r.vehicle for r in records)
    looks = judge.looks(
        site.centre(described.embedding, cameras), facings_of([None] * len(records))
    )
    standings = judge.weigh(looks.take(np.s_[:, None]), looks)[0]
    standings = standings[(vehicles[:, None] != vehicles) & (cameras[:, None] != cameras)]
    return np.log([2 * np.mean(abs(standings - at) < 0.25) + 1e-7 for at in STRANGERS[0][:-1]])


def main(held_out):
    records, sites = aaver.read_dataset(held_out).records, {}
    print(f"strangers at {STRANGERS[0][:-1]}")
    for name in MODELS:
        model = aaver.Embedder(name)
        described = model.describe([record.image for record in records], progress=True)
        print(f"  {name}: {log_density(model.card, described, records).round(1)}")
        sites |= {f"{name}, {end}": s for end, s in by_end(model.card, described, records).items()}
    weights = fitted(sites)
    print(f"weights {weights.tolist()}")
    for least in (0.8, 0.85, 0.9):
        for name, site in sites.items():
            best = site.is_best > 0
            same = site.right[best & (to_probability(site.clues @ weights) >= least)]
            recall = 2 * same.sum() / best.sum()  # half of the queries have a match
            print(f"from {least}, {name}: precision {same.mean():.3f}, recall {recall:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
