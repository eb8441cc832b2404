"""Joining what only looks can join: a vehicle's separate trips, and sightings without a time."""

import numpy as np

from aaver.journeys.steps import Steps
from aaver.journeys.surroundings import Surroundings
from aaver.journeys.travel import Mask
from aaver.journeys.vehicles import CHECKED_MEMBERS, Vehicles
from aaver.retrieval.approximate import neighbours
from aaver.retrieval.distances import Indices
from aaver.retrieval.evidence import Numbers, to_probability
from aaver.retrieval.judging import Judge, Looks

# From one trip to another a join changes no table, so it can wait for more certainty.
UNTIMED_FROM, RETURNED_FROM = 0.85, 0.95
NEIGHBOURS = 32
KEPT = 12  # a vehicle seldom has more sightings that rank above all strangers
LEAST_STANDING = 2.5  # below this, nothing is joined or asked about
# A pair that only one end lists has many better rivals at the other. This comes off its log-odds.
ONE_SIDED = 2
# Bounds on the share that is seen again, as the gallery suggests it: without times, and with.
SEEN_AGAIN = ((0.2, 0.9), (0.02, 0.5))
COHESION = 0.5  # two groups are joined only if their mean cosine is this share of their best
RETURN_COSINE = 0.92  # look-alikes are most alike on one camera, so a return to it needs this
COPY_COSINE = 0.96  # two pictures that time has spoken against need this


def join_look_alikes(
    vehicles: Vehicles, around: Surroundings, rows: Indices, gap: int, least: float
) -> Steps:
    """Each of `rows` stands for its vehicle. `least` joins the untimed. Return all pairs."""
    passings, heads, vectors = vehicles.passings, vehicles.heads(), around.looks.vectors
    spans = np.full((len(heads), 2), np.nan)
    np.fmin.at(spans[:, 0], heads, passings.times)
    np.fmax.at(spans[:, 1], heads, passings.times)
    spans, is_pooled = spans[heads[rows]], np.bincount(heads)[heads[rows]] > 1
    looks, cameras = around.looks.take(rows), passings.cameras[rows]
    first, second, chances = _pairs(looks, cameras, spans, is_pooled, gap, around.judge)
    is_sure = chances >= np.where(
        np.isnan(spans[first, 0] + spans[second, 0]), least, RETURNED_FROM
    )
    found, stands_in = Steps(rows[first], rows[second], chances), np.zeros(len(heads), bool)
    stands_in[rows], is_allowed = True, ~passings.too_slow(found.first, found.second)

    def allows(ours: Indices, theirs: Indices) -> bool:
        """Keep chains of look-alikes from growing into one vehicle, or into a trip."""
        is_trip = passings.one_trip(ours[:, None], theirs, gap).any()
        ours, theirs = (each[stands_in[each]][:CHECKED_MEMBERS] for each in (ours, theirs))
        cosines = vectors[ours] @ vectors[theirs].T
        is_return = passings.cameras[ours, None] == passings.cameras[theirs]
        is_return &= np.isnan(passings.times[ours, None] + passings.times[theirs])
        strict = cosines if is_trip else cosines[is_return]
        is_close = not strict.size or strict.max() >= RETURN_COSINE
        return bool(is_close and cosines.mean() >= COHESION * cosines.max())

    vehicles.join(found.take(is_sure & is_allowed), allows)
    return found.take(is_allowed)


def _pairs(
    looks: Looks, cameras: Indices, spans: Numbers, is_pooled: Mask, gap: int, judge: Judge
) -> Steps:
    """Judge N groups of sightings against their nearest others, from both ends of each pair.

    `spans` (N, 2) are their first and last times. Two that lie within a `gap` have been judged with
    their times already. A vehicle may pass every camera, so its rivals are on a match's own.
    """
    sizes, parts = np.bincount(cameras), []
    for asked, found in neighbours(looks.vectors, NEIGHBOURS):
        own = asked[:, None]
        is_near = (spans[found, 0] - spans[own, 1] <= gap) & (
            spans[own, 0] - spans[found, 1] <= gap
        )
        standings = judge.weigh(looks.take(own), others := looks.take(found))[0]
        is_near &= np.vecdot(looks.vectors[own], others.vectors) < COPY_COSINE
        standings[(found < 0) | (found == own) | is_near] = -np.inf
        order = np.argsort(-standings, axis=1)
        found = np.take_along_axis(found, order, axis=1)
        standings = np.take_along_axis(standings, order, axis=1)
        hopeful = standings[:, 0] >= LEAST_STANDING
        own, found, standings = own[hopeful], found[hopeful], standings[hopeful]
        kept, theirs = found[:, :KEPT], cameras[found]
        contest = (theirs[:, :KEPT, None] == theirs[:, None]) & np.isfinite(standings[:, None])
        count = np.maximum(len(cameras) - sizes[cameras[own]], sizes[cameras[kept]])
        clues = judge.clues(looks.take(own), looks.take(kept), looks.vectors[found], contest, count)
        # The mean of several pictures has a higher cosine, with strangers too. Only the evidence
        # allows for that, so it bounds the odds.
        most = np.where(is_pooled[own] | is_pooled[kept], clues[..., 0] - clues[..., 3], np.inf)
        pairs = Steps._make(np.broadcast_arrays(own, kept, np.minimum(judge.log_odds(clues), most)))
        parts.append(pairs.take(standings[:, :KEPT] >= LEAST_STANDING))
    first, second, odds = Steps.joined(*parts)
    best, is_timed = np.full(len(cameras), -np.inf), np.isfinite(spans[:, 0])
    np.maximum.at(best, first, odds)
    shifts = [_shift(best[is_timed == timed], bounds) for timed, bounds in enumerate(SEEN_AGAIN)]
    odds += np.where(is_timed[first] & is_timed[second], shifts[1], shifts[0])
    keys = np.minimum(first, second) * len(cameras) + np.maximum(first, second)
    keys, pair, counts = np.unique(keys, return_inverse=True, return_counts=True)
    mean = np.bincount(pair, odds) / counts - ONE_SIDED * (counts == 1)
    return Steps(keys // len(cameras), keys % len(cameras), to_probability(mean))


def _shift(best_odds: Numbers, bounds: tuple[float, float]) -> float:
    """Re-estimate the prior from the best matches' own odds (Saerens et al., 2002).

    The judge takes half of the vehicles to be seen again. Between two cameras on one road nearly
    all are, and across a city few.
    """
    shift = 0.0
    for _ in range(20):
        # Ten made-up sightings at even odds keep a small gallery near the judge's prior.
        share = (to_probability(best_odds + shift).sum() + 5) / (len(best_odds) + 10)
        shift = float(-np.log(1 / np.clip(share, *bounds) - 1))
    return shift
