"""`aaver.Gallery`: stored sightings, and all that can be done with them."""

import threading
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zoneinfo import ZoneInfo

import sqlalchemy as sql
import tzlocal
from sqlalchemy import Connection

from aaver import times
from aaver.errors import AaverError, UsageError, needs_extra
from aaver.files import PathLike
from aaver.gallery import removing, reviews, schema, settings
from aaver.gallery.adding import Describer, add_stills
from aaver.gallery.comparing import Comparison, weigh
from aaver.gallery.copying import copy_gallery
from aaver.gallery.database import Database, read_state
from aaver.gallery.journeys import Journeys
from aaver.gallery.nearest import View, update_index
from aaver.gallery.pictures import Choice, Looker, as_detector
from aaver.gallery.reembedding import insert_model, reembed
from aaver.gallery.search import Asking, Matches, Query, find_matches
from aaver.gallery.sightings import Filter, Sighting, list_ids, read_crops, read_sightings, require
from aaver.gallery.sources import read_sources
from aaver.gallery.storing import Added, require_model
from aaver.gallery.travel import TravelTimes, read_travel_times, to_limits
from aaver.gallery.trips import Intervals
from aaver.images import ImageSource
from aaver.inference.embedder import Description, Embedder, as_embedder, as_many
from aaver.inference.model_file import Device
from aaver.inference.workers import workers_at

if TYPE_CHECKING:
    from aaver.video.detector import Detector


class Gallery:
    """Opens a gallery file, or makes it. Without a location, it lasts until it is closed.

    A new gallery takes `model`, by default the bundled one, and `zone`, by default this computer's.
    An existing one has its own, and refuses others. Threads may share a gallery.
    """

    def __init__(
        self,
        location: PathLike | None = None,
        model: Embedder | PathLike | None = None,
        *,
        zone: str | None = None,
        device: Device = "cpu",
        create: bool = True,
    ) -> None:
        zone = zone and times.find_zone(zone).key
        self._device = device
        self._embedder = None if model is None else as_embedder(model, device)
        self._view: View | None = None
        self._journeys: tuple[int, Journeys] | None = None  # with its revision
        self._lock = threading.RLock()
        self.database = Database(location, create)
        try:
            if not self.database.exists():
                if not create:
                    raise AaverError(f"{self.database.name}: not a gallery; 'aaver add' makes one")
                self._create(zone or tzlocal.get_localzone_name() or "UTC")
            self._check(model is not None, zone)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    @property
    def model(self) -> Embedder:
        with self.database.reading() as connection:
            return self._model_of(connection, read_state(connection))

    @property
    def zone(self) -> ZoneInfo:
        with self.database.reading() as connection:
            return ZoneInfo(read_state(connection).zone)

    def info(self) -> dict[str, Any]:
        with self.database.reading() as connection:
            return settings.describe(connection)

    def add(
        self,
        sources: ImageSource | Iterable[ImageSource],
        camera: str | None = None,
        start: times.Moment | None = None,
        *,
        detect: "bool | PathLike | Detector" = False,
        box: Choice = None,
        boxes: PathLike | Sequence[PathLike] = (),
        name_pattern: str | None = None,
        fps: float | None = None,
        annotate: PathLike | None = None,
        detector: "PathLike | Detector | None" = None,
        ray: str | None = None,
    ) -> Added:
        """Store crops, folders, label files and videos. What is stored already is passed over.

        `detect` and `box` find the vehicles in whole frames. Videos are watched by `detector`,
        `fps` times a second, unless `boxes` names a MOT file for each. `ray` is the address of a
        cluster to spread the work over, or `local`.
        """
        zone, embedder, result = self.zone, self.model, Added()
        begins = None if start is None else times.to_stored(start, zone)
        stills, videos = read_sources(sources, camera, begins, zone, self.database.path)
        if not videos and (boxes or name_pattern or annotate or fps):
            raise UsageError("--boxes, --name-pattern, --fps and --annotate are for videos")
        if ray and annotate:
            raise UsageError("--annotate writes one video, on one machine; leave out --ray")
        with workers_at(ray, self._device) as workers:
            if stills:
                finder = as_detector(detect and (detector or detect), self._device)
                describer = Describer(
                    Looker(embedder, finder, box), zone, not self.database.is_temporary
                )
                add_stills(self.database, describer, stills, workers, result)
            if videos:
                with needs_extra("video"):
                    from aaver.gallery.footage import Filming, add_videos
                filming = Filming(
                    begins, name_pattern, zone, boxes, detector or detect or True, fps, annotate
                )
                add_videos(self.database, embedder, videos, filming, workers, result)
        if result.added:
            self._update_index()
        return result

    def search(
        self,
        query: ImageSource | Iterable[ImageSource] | int | Query,
        top: int = 10,
        *,
        cameras: Sequence[str] | str = (),
        since: times.Moment | None = None,
        until: times.Moment | None = None,
        rerank: bool = False,
        centre: bool = True,
        query_camera: str | None = None,
        detect: "bool | PathLike | Detector" = False,
        box: Choice = None,
    ) -> Matches:
        """Return the best matches for one or several images of a vehicle, or a sighting's number.

        `cameras`, `since` and `until` filter the matches. `query_camera` says where the images are
        from, so that this camera's mean vector is subtracted from theirs.
        """
        asking = Asking(top, Filter(cameras, since, until), rerank, centre)
        embedder = self.model
        if not isinstance(query, int | Query):
            looker = Looker(embedder, as_detector(detect, self._device), box)
            query = Query.of([looker.subject(image) for image in as_many(query)], query_camera)
        with self.database.reading() as connection:
            state = require_model(connection, embedder.file.digest)
            zone = ZoneInfo(state.zone)
            if isinstance(query, int):
                query = Query.stored(*read_sightings(connection, zone, [query])[0])
            view = self._view_of(connection, state)
            return find_matches(connection, view, embedder.card, query, asking, zone)

    def compare(self, first: int, second: int) -> Comparison:
        """Weigh two stored sightings as a lone pair."""
        with self.database.reading() as connection:
            state = read_state(connection)
            found = read_sightings(connection, ZoneInfo(state.zone), [first, second])
            card, view = self._model_of(connection, state).card, self._view_of(connection, state)
            assert view is not None
            one, other = (view.site.at(connection, each.camera, d.vector) for each, d in found)
        problems = [f"sighting {each.id}: {each.problem}" for each, _ in found if each.problem]
        return weigh(one, other, card, problems, view.site.scatter)

    def sightings(
        self,
        *,
        cameras: Sequence[str] | str = (),
        since: times.Moment | None = None,
        until: times.Moment | None = None,
        linked: int | None = None,
        before: int | None = None,
        limit: int | None = None,
    ) -> list[Sighting]:
        """List sightings, the last added first: a `linked` vehicle's, or `before` a number."""
        with self.database.reading() as connection:
            zone = ZoneInfo(read_state(connection).zone)
            ids = list_ids(connection, Filter(cameras, since, until), zone, linked, before, limit)
            return [sighting for sighting, _ in read_sightings(connection, zone, ids)]

    def describe(self, sighting: int) -> tuple[Sighting, Description]:
        """Return a sighting with its vector and key-points."""
        with self.database.reading() as connection:
            return read_sightings(connection, ZoneInfo(read_state(connection).zone), [sighting])[0]

    def crop(self, sighting: int) -> bytes:
        """Return a sighting's best crop as a JPEG file's content."""
        with self.database.reading() as connection:
            require(connection, [sighting])
            return read_crops(connection, [sighting])[sighting][0].content

    def plan_removal(
        self,
        sightings: Sequence[int] | int = (),
        cameras: Sequence[str] | str = (),
        older_than: times.Length | None = None,
    ) -> removing.Removal:
        """Count the sightings that meet all that is given. `remove` takes the result."""
        ids = [sightings] if isinstance(sightings, int) else sightings
        names = [cameras] if isinstance(cameras, str) else cameras
        with self.database.reading() as connection:
            return removing.plan_removal(connection, ids, names, older_than)

    def remove(
        self,
        sightings: Sequence[int] | int | removing.Removal = (),
        cameras: Sequence[str] | str = (),
        older_than: times.Length | None = None,
    ) -> int:
        """Erase the sightings that meet all that is given, and return their count."""
        if not isinstance(sightings, removing.Removal):
            sightings = self.plan_removal(sightings, cameras, older_than)
        count = removing.remove(self.database, sightings)
        self._view = self._journeys = None
        self._update_index()
        return count

    def set_clock(self, camera: str, offset: times.Length) -> None:
        """Add `offset` to a camera's times, past and future, in place of any earlier offset."""
        with self.database.writing() as connection:
            settings.set_clock(connection, camera, times.to_milliseconds(offset))

    def set_zone(self, zone: str) -> None:
        """Change the zone in which times are read and shown. Stored times do not move."""
        with self.database.writing() as connection:
            connection.execute(schema.state.update().values(zone=times.find_zone(zone).key))

    def reembed(self, model: Embedder | PathLike | None = None) -> int:
        """Embed the stored crops with another model. After a stop, the same call goes on."""
        count = reembed(self.database, self.model.file, as_embedder(model, self._device))
        self._update_index()
        return count

    def link(
        self,
        travel_times: PathLike | TravelTimes | None = None,
        gap: times.Length = "30m",
        interval: times.Length = "1h",
    ) -> Journeys:
        """Join the sightings into vehicles. Trips end at a `gap`, and are counted by `interval`."""
        lengths = {"gap": times.to_milliseconds(gap), "interval": times.to_milliseconds(interval)}
        if lengths["gap"] <= 0:
            raise UsageError(f"the gap between trips must be positive, not '{gap}'")
        Intervals(lengths["interval"], self.zone)
        if travel_times is not None and not isinstance(travel_times, Mapping):
            travel_times = read_travel_times(Path(travel_times))
        with self.database.reading() as connection:
            limits = to_limits(connection, travel_times or {})
        return self._link({**lengths, "limits": limits})

    def link_again(self) -> Journeys:
        """Link with the travel times, gap and interval of the last time."""
        with self.database.reading() as connection:
            last = read_state(connection).link_settings
        return self.link() if last is None else self._link(last)

    def journeys(self) -> Journeys:
        """Return what the last linking found."""
        with self.database.reading() as connection:
            revision, kept = read_state(connection).revision, self._journeys
            if kept is None or kept[0] != revision:
                kept = self._journeys = revision, Journeys.read(connection)
            return kept[1]

    def unsure(self, limit: int | None = None) -> list[reviews.Doubt]:
        """Return the pairs that linking left open and no review has settled, likeliest first."""
        with (
            self.database.reading() as connection,
            closing(reviews.open_doubts(connection)) as pairs,
        ):
            return list(islice(pairs, limit))

    def review(self, first: int, second: int, same: bool | None) -> None:
        """Decide whether two sightings are one vehicle, or take that back with None."""
        with self.database.writing() as connection:
            reviews.review(connection, first, second, same)

    def export_labels(self, folder: PathLike) -> Path:
        """Write the reviewed sightings' crops and a label file that `aaver.train` takes."""
        with self.database.reading() as connection:
            return reviews.write_labels(connection, Path(folder))

    def copy_to(self, location: PathLike) -> int:
        """Copy the gallery to a new file or an empty PostgreSQL database. Return its sightings."""
        with closing(Database(location, create=True)) as target:
            count = copy_gallery(self.database, target)
            with target.reading() as connection:
                update_index(target, connection)
        return count

    def _create(self, zone: str) -> None:
        self._embedder = self._embedder or Embedder(None, self._device)
        with self.database.creating() as connection:
            if connection is not None:
                insert_model(connection, self._embedder.file)
                row = {"format": schema.FORMAT, "zone": zone, "model": self._embedder.file.digest}
                counters = {"revision": 0, "last_id": 0, "generation": uuid.uuid4().hex}
                connection.execute(schema.state.insert().values(**row, **counters, scrubbed=True))

    def _check(self, model_is_given: bool, zone: str | None) -> None:
        name = self.database.name
        with self.database.reading() as connection:
            state = read_state(connection)
        if model_is_given and self._embedder and self._embedder.file.digest != state.model:
            raise AaverError(
                f"{name}: its vectors come from another model; leave out --model to use its own, "
                f"or run 'aaver gallery reembed {name} --model {self._embedder.file.path}'"
            )
        if zone not in (None, state.zone):
            raise AaverError(
                f"{name}: its time zone is {state.zone}; "
                f"'aaver gallery zone {name} {zone}' changes it"
            )

    def _model_of(self, connection: Connection, state: sql.Row[*tuple[Any, ...]]) -> Embedder:
        with self._lock:
            if self._embedder is None or self._embedder.file.digest != state.model:
                content = sql.select(schema.models.c.content).where(
                    schema.models.c.digest == state.model
                )
                self._embedder = Embedder(connection.execute(content).scalar_one(), self._device)
            return self._embedder

    def _view_of(self, connection: Connection, state: sql.Row[*tuple[Any, ...]]) -> View | None:
        """Return None for an empty gallery."""
        with self._lock:
            if self._view is None or self._view.state.revision != state.revision:
                self._view = View.read(self.database, connection, state, self._view)
            return self._view

    def _update_index(self) -> None:
        with self.database.reading() as connection:
            update_index(self.database, connection)

    def _link(self, link_settings: dict[str, Any]) -> Journeys:
        from aaver.gallery.linking import link  # faiss is slow to import

        link(self.database, self.model.card, link_settings)
        return self.journeys()
