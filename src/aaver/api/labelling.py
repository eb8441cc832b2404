"""Choosing the reviewed sightings that make safe labels: no vehicle may get two names."""

from zoneinfo import ZoneInfo

import numpy as np

from aaver.errors import AaverError
from aaver.gallery.database import Connection
from aaver.gallery.reviews import decided, rejected
from aaver.gallery.sightings import read_sightings
from aaver.gallery.site import read_site, stored_looks
from aaver.inference.card import Card
from aaver.retrieval.judging import Judge


def safe_labels(connection: Connection, card: Card) -> list[int]:
    """Of two vehicles that may be one, by their links or their looks, the smaller is left out."""
    groups = decided(connection)
    ids = sorted(set(groups.mentioned()) - rejected(connection))
    if not (found := read_sightings(connection, ZoneInfo("UTC"), ids)):
        raise AaverError("no pair has been reviewed yet; 'aaver serve' shows the unsure ones")
    judge = Judge.of(card, read_site(connection))
    looks = stored_looks(connection, judge, found)
    heads = np.array([groups.head(sighting.id) for sighting, _ in found])
    linked = np.array([sighting.linked or -sighting.id for sighting, _ in found])
    is_kept = np.zeros(len(found), bool)
    for head in sorted(set(heads.tolist()), key=lambda n: (-len(groups.members(n)), n)):
        own = np.flatnonzero(heads == head)
        is_alike = (judge.weigh(looks.take(own[:, None]), looks)[1] > 0).any(axis=0)
        rivals = set(heads[is_kept & (is_alike | np.isin(linked, linked[own]))].tolist())
        is_kept[own] = all(groups.verdict(head, rival) is False for rival in rivals)
    return [sighting.id for (sighting, _), kept in zip(found, is_kept, strict=True) if kept]
