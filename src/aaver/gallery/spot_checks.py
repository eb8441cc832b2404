"""A random sample of the joins, whose reviews tell how often `link` is right at this site."""

from dataclasses import dataclass

import sqlalchemy as sql

from aaver.errors import NotFoundError, UsageError
from aaver.gallery.database import Connection
from aaver.gallery.reviews import decided
from aaver.gallery.schema import joins, sightings, spot_checks

MOST_PAIRS = 1000


@dataclass(frozen=True)
class SpotCheck:
    open: list[tuple[int, int]]  # the pairs that are still to be reviewed
    checked: int
    right: int
    # The share that is right, with its 90 % interval; None until a pair is reviewed.
    precision: float | None = None
    low: float | None = None
    high: float | None = None


def draw_spot_check(connection: Connection, count: int) -> None:
    """Replace the sample with joins between cameras that nobody has reviewed."""
    if not 1 <= count <= MOST_PAIRS:
        raise UsageError(f"a spot check takes from 1 to {MOST_PAIRS} pairs, not {count}")
    groups, one, other = decided(connection), sightings.alias(), sightings.alias()
    query = (
        sql.select(joins.c.first, joins.c.second)
        .join(one, one.c.id == joins.c.first)
        .join(other, other.c.id == joins.c.second)
        .where(one.c.camera != other.c.camera)
        .order_by(sql.func.random())
        .limit(count + len(groups.mentioned()))
    )
    rows = [row._asdict() for row in connection.execute(query) if groups.verdict(*row) is None]
    if not rows:
        raise NotFoundError("there are no joins between cameras to check; run 'aaver link'")
    connection.execute(spot_checks.delete())
    connection.execute(spot_checks.insert(), rows[:count])


def read_spot_check(connection: Connection) -> SpotCheck:
    groups, query = decided(connection), sql.select(spot_checks).order_by(*spot_checks.primary_key)
    verdicts = {(a, b): groups.verdict(a, b) for a, b in connection.execute(query)}
    waiting = [pair for pair, verdict in verdicts.items() if verdict is None]
    checked, right = len(verdicts) - len(waiting), sum(map(bool, verdicts.values()))
    if not checked:
        return SpotCheck(waiting, 0, 0)
    from scipy.stats import binomtest  # slow to import

    shares = right / checked, *binomtest(right, checked).proportion_ci(0.9, "wilson")
    return SpotCheck(waiting, checked, right, *(round(float(share), 3) for share in shares))
