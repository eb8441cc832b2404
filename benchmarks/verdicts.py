"""How far `same` can be trusted, with half of the vehicles missing from the gallery.

    python benchmarks/verdicts.py DATA [MODEL]

Each of 20 seeded halves of the vehicles' gallery images is searched for every query, with default
settings. Where a data set has a vehicle on its query's camera too, those images are filtered out.
Precision is the share of best matches called `same` that are right, and recall the share of the
queries with a true match in the gallery that get one.
"""

import sys
from collections import Counter

import numpy as np

import aaver
from aaver.api.matching import SHORTLIST, Query
from aaver.evaluation.calibrating import calibration_error
from aaver.evaluation.metrics import average_precision
from synthetic import put

HALVES = 20
FACES = {"front": "front", "rear": "rear", "left": "side", "right": "side"}


def answers(model, queries, stored):
    """Yield each query's best match, whether it is right, and whether a right one is there."""
    with aaver.Gallery(None, model) as gallery:
        records, described = zip(*stored, strict=True)
        put(gallery, described, [r.camera for r in records], vehicles=[r.vehicle for r in records])
        cameras, places = {r.camera for r in records}, {(r.vehicle, r.camera) for r in records}
        for record, view in queries:
            others = sorted(cameras - {record.camera})
            (best,) = gallery.search(Query("", view), 1, cameras=others)
            present = any((record.vehicle, camera) in places for camera in others)
            yield view, best, best.vehicle == record.vehicle, present


def show(title, found):
    right = [is_right for _, best, is_right, _ in found if best.verdict == "same"]
    judged = np.array([(b.probability, r) for _, b, r, _ in found if b.probability is not None])
    print(
        f"{title:28} precision {100 * np.mean(right):.1f}, "
        f"recall {100 * sum(right) / sum(present for *_, present in found):.1f}, "
        f"calibration error {calibration_error(*judged.T):.3f}"
    )


def look_alikes(model, queries, held):
    """Ask for a fifth of the vehicles, half of them stored. Add the others, most alike first."""
    found = {0: [], 0.25: [], 1: []}
    for seed in range(HALVES):
        asked = shuffled(held, seed)[::5]
        own = [each for each in queries if each[0].vehicle in asked]
        vectors, likeness = np.array([view.vector for _, view in own]), Counter()
        for record, view in held:
            if record.vehicle not in asked:
                likeness[record.vehicle] = max(
                    likeness[record.vehicle], (vectors @ view.vector).max()
                )
        for share, results in found.items():
            kept = asked[::2] + [v for v, _ in likeness.most_common(round(share * len(likeness)))]
            results += answers(model, own, [each for each in held if each[0].vehicle in kept])
    for share, results in found.items():
        show(f"{len(asked[::2])} + {round(share * len(likeness))} look-alikes", results)


def halves(model, queries, held):
    found, by_faces = [], {}
    for seed in range(HALVES):
        kept = shuffled(held, seed)[::2]
        found += answers(model, queries, [each for each in held if each[0].vehicle in kept])
    show("half missing", found)
    for view, best, right, _ in found:
        if best.verdict == "same":
            faces = sorted(FACES[o.split()[-1]] for o in (view.orientation, best.orientation))
            by_faces.setdefault(" and ".join(faces), []).append(right)
    for faces, right in sorted(by_faces.items()):
        print(f"  {faces:26} precision {100 * np.mean(right):.1f} of {len(right)}")


def shuffled(held, seed):
    return np.random.default_rng(seed).permutation(sorted({r.vehicle for r, _ in held})).tolist()


def different(model, queries, held):
    """Judge every pair of a query and a picture on another camera."""
    said = {True: [], False: []}
    with aaver.Gallery(None, model) as gallery:
        records, described = zip(*held, strict=True)
        put(gallery, described, [r.camera for r in records], vehicles=[r.vehicle for r in records])
        for record, view in queries:
            for match in gallery.search(Query("", view), len(held)):
                if match.camera != record.camera:
                    said[match.vehicle == record.vehicle].append(match.verdict == "different")
    true, strangers = (100 * np.mean(said[key]) for key in (True, False))
    print(f"`different` is said of {true:.1f} % of true matches, {strangers:.1f} % of strangers")


def reranking(model, queries, held):
    """The mAP within the shortlist, without a query's own vehicle on its own camera."""
    with aaver.Gallery(None, model) as gallery:
        records, described = zip(*held, strict=True)
        put(gallery, described, [r.camera for r in records], vehicles=[r.vehicle for r in records])
        for rerank in (False, True):
            scores = []
            for record, view in queries:
                found = gallery.search(Query("", view), SHORTLIST // 2, rerank=rerank)
                own = record.vehicle, record.camera
                right = [m.vehicle == own[0] for m in found if (m.vehicle, m.camera) != own]
                places = np.flatnonzero(right)
                scores.append(
                    average_precision(places - np.arange(len(places))) if any(right) else 0
                )
            print(f"search with rerank={rerank}: mAP {100 * np.mean(scores):.1f}")


def linking(model, everything):
    with aaver.Gallery(None, model) as gallery:
        records, described = zip(*everything, strict=True)
        put(gallery, described, [r.camera for r in records], vehicles=[r.vehicle for r in records])
        unsure = gallery.link().unsure_pairs
        found = gallery.sightings()

    def pairs(key):
        return sum(n * (n - 1) for n in Counter(map(key, found)).values())

    both = pairs(lambda s: (s.vehicle, s.linked))
    precision, recall = both / max(pairs(lambda s: s.linked), 1), both / pairs(lambda s: s.vehicle)
    print(f"link: pairwise precision {precision:.3f}, recall {recall:.3f}; {unsure} unsure pairs")


def main(data, model=None):
    model, dataset = aaver.Embedder(model), aaver.read_dataset(data)
    queries, held = (
        list(zip(records, model.describe([r.image for r in records]).each(), strict=True))
        for records in (dataset.split("query"), dataset.split("gallery"))
    )
    halves(model, queries, held)
    look_alikes(model, queries, held)
    different(model, queries, held)
    reranking(model, queries, held)
    linking(model, list({r.path.name: (r, view) for r, view in held + queries}.values()))


main(*sys.argv[1:])
