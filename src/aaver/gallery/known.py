"""What the last linking and the reviews say of a stored sighting's matches."""

import sqlalchemy as sql

from aaver.gallery.database import Connection
from aaver.gallery.reviews import decided
from aaver.gallery.schema import joins, links, steps
from aaver.retrieval.judging import Known


def read_known(connection: Connection, sighting: int | None, others: list[int]) -> list[Known]:
    if sighting is None:
        return [Known()] * len(others)
    vehicle = sql.select(links.c.vehicle).where(links.c.sighting == sighting).scalar_subquery()
    members = sql.select(links.c.sighting).where(links.c.vehicle == vehicle)
    next_to: dict[int, list[tuple[int, float]]] = {}
    for first, second, chance in connection.execute(
        joins.select().where(joins.c.first.in_(members))
    ):
        next_to.setdefault(first, []).append((second, chance))
        next_to.setdefault(second, []).append((first, chance))
    chances, waiting = {sighting: 1.0}, [sighting]
    for reached in waiting:  # it grows
        for other, chance in next_to.get(reached, ()):
            if other not in chances:
                chances[other] = chances[reached] * chance
                waiting.append(other)
    touching = (steps.c.first == sighting) | (steps.c.second == sighting)
    for first, second, chance in connection.execute(steps.select().where(touching)):
        chances.setdefault(first + second - sighting, chance)
    groups = decided(connection)
    return [Known(chances.get(other, 0), groups.verdict(sighting, other)) for other in others]
