"""`aaver.Gallery`: stored sightings, and all that can be done with them."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zoneinfo import ZoneInfo

from aaver import times
from aaver.api.comparing import Comparison, weigh
from aaver.api.labelling import safe_labels
from aaver.api.matching import Matcher, Matches, Query, QueryOptions
from aaver.console import note
from aaver.errors import AaverError, DamageError, UsageError, command, needs_extra
from aaver.files import PathLike
from aaver.gallery import cameras, removing, reviews, salvaging, settings
from aaver.gallery.copying import copy_gallery
from aaver.gallery.database import Connection, State, read_state
from aaver.gallery.filters import Filter, Names, as_list, has_any_attributes, list_ids
from aaver.gallery.known import read_known
from aaver.gallery.migrations import upgrade
from aaver.gallery.models import read_model
from aaver.gallery.nearest import View, open_index
from aaver.gallery.opening import connect, create_gallery, own_files
from aaver.gallery.reembedding import reembed
from aaver.gallery.renaming import rename
from aaver.gallery.sightings import Sighting, count_where, read_crops, read_sightings, require
from aaver.gallery.site import stored_looks
from aaver.gallery.spot_checks import SpotCheck, draw_spot_check, read_spot_check
from aaver.gallery.storing import Added
from aaver.gallery.words import has_words
from aaver.images import ImageSource
from aaver.inference.embedder import Description, Embedder, as_embedder, as_many
from aaver.inference.model_file import Device
from aaver.inference.workers import workers_at
from aaver.ingest.pictures import Choice, Cropper, as_detector
from aaver.ingest.sources import read_sources
from aaver.ingest.stills import Describer, add_stills
from aaver.journeys.travel import TravelTimes

if TYPE_CHECKING:  # SciPy is slow to import, so whatever links is imported late
    from aaver.api.adapting import Adapted
    from aaver.journeys.tables import Journeys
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
        self.database = connect(location, create)
        try:
            if (found := self.database.format()) is not None:
                upgrade(self.database, found)
            elif create:
                self._embedder = self._embedder or Embedder(None, device)
                create_gallery(self.database, self._embedder.file, zone or times.system_zone())
            else:
                raise AaverError(f"{self.database.name}: not a gallery; 'aaver add' makes one")
            self._check(model, zone)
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
        frame_rate: float | None = None,
        annotate: PathLike | None = None,
        detector: "PathLike | Detector | None" = None,
        ray: str | None = None,
    ) -> Added:
        """Store crops, folders, label files and videos. What is stored already is passed over.

        `detect`, `detector` and `box` find the vehicles in whole frames. Videos are watched by
        `detector`, `fps` times a second, unless `boxes` names a MOT file for each. `frame_rate` is
        for raw streams. `ray` is the address of a cluster to spread the work over, or `local`.
        """
        zone, embedder = self.zone, self.model
        begins = None if start is None else times.to_stored(start, zone)
        stills, videos, notes = read_sources(
            sources, camera, begins, zone, own_files(self.database)
        )
        if not videos and (boxes or name_pattern or annotate or fps or frame_rate):
            raise UsageError(
                "--boxes, --name-pattern, --fps, --frame-rate and --annotate are for videos"
            )
        if ray and annotate:
            raise UsageError("--annotate writes one video, on one machine; leave out --ray")
        result, finder = Added(notes=notes), as_detector(detector or detect, self._device)
        with workers_at(ray, self._device) as workers:
            if stills:
                is_kept = not self.database.is_temporary
                describer = Describer(Cropper(embedder, finder, box), zone, is_kept)
                add_stills(self.database, describer, stills, workers, result)
            if videos:
                with needs_extra("video"):
                    from aaver.ingest.settings import VideoSettings, pair_boxes
                    from aaver.ingest.videos import add_videos
                given = pair_boxes([video.path for video in videos], boxes)
                shown = Path(annotate) if annotate else None
                how = VideoSettings(
                    begins, name_pattern, zone, given, finder, fps, frame_rate, shown
                )
                add_videos(self.database, embedder, videos, how, workers, result)
        if result.added:
            self._update_index()
        return result

    def search(
        self,
        query: ImageSource | Iterable[ImageSource] | int | Query | None = None,
        top: int = 10,
        *,
        text: str | None = None,
        cameras: Names = (),
        since: times.Moment | None = None,
        until: times.Moment | None = None,
        types: Names = (),
        colours: Names = (),
        rerank: bool = False,
        centre: bool = True,
        query_camera: str | None = None,
        detect: "bool | PathLike | Detector" = False,
        box: Choice = None,
    ) -> Matches:
        """Return the best matches for images of one vehicle, a sighting's number or a `text`.

        `cameras`, `since`, `until`, `types` and `colours` filter the matches. With no query, they
        give the last sightings that pass. `query_camera` says where the images are from, so that
        this camera's mean vector is subtracted from theirs.
        """
        if query is not None and text is not None:
            raise UsageError("search by pictures or by --text, not by both at once")
        options = QueryOptions(top, Filter(cameras, since, until, types, colours), rerank, centre)
        with self.database.reading() as connection:
            state = read_state(connection)
            zone = ZoneInfo(state.zone)
            matcher = Matcher(
                connection, zone, options, options.filter.conditions(connection, zone)
            )
            if matcher.kept.without_type and not has_any_attributes(connection):
                raise self._lacking("no types or colours", "bundled")
            if text is not None:
                if count_where(connection) and not has_words(connection):
                    raise self._lacking("no vectors for words", "strong")
                from aaver.inference.words import text_tower

                return matcher.by_text(text, text_tower().embed(text))
            if query is None:
                return matcher.listed()
            embedder = self._model_of(connection, state)
            if isinstance(query, int):
                query = Query.stored(*read_sightings(connection, zone, [query])[0])
            elif not isinstance(query, Query):
                cropper = Cropper(embedder, as_detector(detect, self._device), box)
                query = Query.of([cropper.subject(image) for image in as_many(query)], query_camera)
            return matcher.by_picture(query, self._view_of(connection, state), embedder.card)

    def compare(self, first: int, second: int) -> Comparison:
        """Weigh two stored sightings as a lone pair."""
        with self.database.reading() as connection:
            state = read_state(connection)
            found = read_sightings(connection, ZoneInfo(state.zone), [first, second])
            card, view = self._model_of(connection, state).card, self._view_of(connection, state)
            assert view is not None
            looks = stored_looks(connection, view.judge(card), found)
            (known,) = read_known(connection, first, [second])
        problems = [f"sighting {each.id}: {each.problem}" for each, _ in found if each.problem]
        return weigh(view.judge(card), looks, problems, known)

    def sightings(
        self,
        *,
        cameras: Names = (),
        since: times.Moment | None = None,
        until: times.Moment | None = None,
        types: Names = (),
        colours: Names = (),
        linked: int | None = None,
        before: int | None = None,
        limit: int | None = None,
    ) -> list[Sighting]:
        """List sightings, the last added first: a `linked` vehicle's, or `before` a number."""
        with self.database.reading() as connection:
            zone = ZoneInfo(read_state(connection).zone)
            kept = Filter(cameras, since, until, types, colours).conditions(connection, zone)
            if kept.without_type and not has_any_attributes(connection):
                raise self._lacking("no types or colours", "bundled")
            ids = list_ids(connection, kept.where, limit, linked, before)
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
        cameras: Names = (),
        older_than: times.Length | None = None,
        recordings: Sequence[PathLike] | PathLike = (),
    ) -> removing.Removal:
        """Count the sightings that meet all that is given. `remove` takes the result."""
        ids = [sightings] if isinstance(sightings, int) else sightings
        videos = [recordings] if isinstance(recordings, str | os.PathLike) else recordings
        with self.database.reading() as connection:
            return removing.plan_removal(connection, ids, as_list(cameras), older_than, videos)

    def remove(
        self,
        sightings: Sequence[int] | int | removing.Removal = (),
        cameras: Names = (),
        older_than: times.Length | None = None,
        recordings: Sequence[PathLike] | PathLike = (),
    ) -> int:
        """Erase the sightings that meet all that is given, and return their count."""
        if not isinstance(sightings, removing.Removal):
            sightings = self.plan_removal(sightings, cameras, older_than, recordings)
        count = removing.remove(self.database, sightings)
        self._view = self._journeys = None
        self._update_index()
        return count

    def rename(self, old: str, new: str) -> int:
        """Rename a camera, or merge it into `new`. Return the sightings that both had."""
        doubles = rename(self.database, old, new)
        self._update_index()
        return doubles

    def set_clock(self, camera: str, offset: times.Length) -> None:
        """Add `offset` to a camera's times, past and future, in place of any earlier offset."""
        with self.database.writing() as connection:
            cameras.set_clock(connection, camera, times.to_milliseconds(offset))

    def set_zone(self, zone: str) -> None:
        """Change the zone in which times are read and shown. Stored times do not move."""
        with self.database.writing() as connection:
            settings.set_zone(connection, times.find_zone(zone).key)

    def reembed(self, model: Embedder | PathLike | None = None) -> int:
        """Embed the stored crops with another model. After a stop, the same call goes on."""
        if model is None:
            raise UsageError("say which model with --model: bundled, strong, open or a file")
        count = reembed(self.database, as_embedder(model, self._device))
        self._update_index()
        return count

    def link(
        self,
        travel_times: PathLike | TravelTimes | None = None,
        gap: times.Length = "30m",
        interval: times.Length = "1h",
        ends: Names = (),
    ) -> "Journeys":
        """Join the sightings into vehicles. Trips end at a `gap`, and are counted by `interval`.

        `ends` names the cameras between which the origin-destination table counts them.
        """
        from aaver.api.linking import link_settings

        return self._link(link_settings(self.database, travel_times, gap, interval, as_list(ends)))

    def link_again(self) -> "Journeys":
        """Link with the settings of the last time."""
        from aaver.api.linking import last_settings

        return self._link(last_settings(self.database))

    def adapt(self, out: PathLike | None = None) -> "Adapted":
        """Fit the model to this site without labels, and keep that if it helps.

        `out` gets the model that the gallery ends with.
        """
        from aaver.api.adapting import adapt

        result = adapt(self.database, self.model, out)
        self._update_index()
        return result

    def journeys(self) -> "Journeys":
        """Return what the last linking found."""
        from aaver.gallery.links import read_journeys

        with self.database.reading() as connection:
            revision, kept = read_state(connection).revision, self._journeys
            if kept is None or kept[0] != revision:
                kept = self._journeys = revision, read_journeys(connection)
            return kept[1]

    def unsure(self, limit: int | None = None) -> list[reviews.Doubt]:
        """Return the pairs that linking is unsure of, first those whose answer changes most."""
        with (
            self.database.reading() as connection,
            closing(reviews.open_doubts(connection)) as pairs,
        ):
            return list(islice(pairs, limit))

    def review(self, first: int, second: int, same: bool | None) -> None:
        """Decide whether two sightings are one vehicle, or take that back with None."""
        with self.database.writing() as connection:
            reviews.review(connection, first, second, same)

    def reject(self, sighting: int, rejected: bool = True) -> None:
        """Mark a sighting as no vehicle, or take that back. It is then never linked or counted."""
        with self.database.writing() as connection:
            reviews.reject(connection, sighting, rejected)

    def spot_check(self, draw: int | None = None) -> SpotCheck:
        """Return how the reviews of a random sample of joins stand. `draw` takes a new sample."""
        if draw is not None:
            with self.database.writing() as connection:
                draw_spot_check(connection, draw)
        with self.database.reading() as connection:
            return read_spot_check(connection)

    def label_files(self) -> Iterator[tuple[str, bytes]]:
        """Yield the name and content of each file that `export_labels` writes."""
        with self.database.reading() as connection:
            card = self._model_of(connection, read_state(connection)).card
            yield from reviews.label_files(connection, safe_labels(connection, card))

    def export_labels(self, folder: PathLike) -> Path:
        """Write the reviewed sightings' crops and a label file that `aaver.train` takes."""
        return reviews.write_labels(self.label_files(), Path(folder))

    def check(self) -> salvaging.Findings:
        """Read everything, and say what is damaged."""
        return salvaging.check(self.database)

    def copy_to(self, location: PathLike) -> int:
        """Copy the gallery to a new file or an empty PostgreSQL database. Return its sightings."""
        found = self.rescue_to(location)
        if not found.is_whole:
            note(f"the copy lacks what is damaged: {found.in_words()}")
        return found.sightings

    def rescue_to(self, location: PathLike) -> salvaging.Findings:
        """Do the same, and return what was damaged and so left out."""
        with closing(connect(location, create=True)) as target:
            found = copy_gallery(self.database, target)
            with target.reading() as connection:
                open_index(target, connection)
        return found

    def _check(self, model: Embedder | PathLike | None, zone: str | None) -> None:
        name = self.database.name
        with self.database.reading() as connection:
            state = read_state(connection)
        if model is not None and self._embedder and self._embedder.file.digest != state.model:
            given = model.file.path if isinstance(model, Embedder) else model
            raise AaverError(
                f"{name}: its vectors come from another model; leave out --model to use its own, "
                f"or run {command('gallery', 'reembed', name, '--model', given)}"
            )
        if zone not in (None, state.zone):
            raise AaverError(
                f"{name}: its time zone is {state.zone}; "
                f"{command('gallery', 'zone', name, zone)} changes it"
            )

    def _lacking(self, what: str, model: str) -> AaverError:
        name = self.database.name
        advice = command("gallery", "reembed", name, "--model", model)
        way = f"give --model {model}" if self.database.is_temporary else f"run {advice}"
        return AaverError(f"{name}: its model gives {what}; {way}")

    def _model_of(self, connection: Connection, state: State) -> Embedder:
        with self._lock:
            if self._embedder is None or self._embedder.file.digest != state.model:
                if (content := read_model(connection, state.model)) is None:
                    advice = command("gallery", "reembed", self.database.name, "--model", "bundled")
                    raise DamageError(
                        f"{self.database.name}: its model is damaged; {advice} mends that, and so "
                        "does any other --model"
                    )
                self._embedder = Embedder(content, self._device)
                self._embedder.file.digest = state.model  # just checked
            return self._embedder

    def _view_of(self, connection: Connection, state: State) -> View | None:
        """Return None for an empty gallery."""
        with self._lock:
            if self._view is None or self._view.state.revision != state.revision:
                self._view = View.read(self.database, connection, state, self._view)
            return self._view

    def _update_index(self) -> None:
        """Spare the next search the wait."""
        with self.database.reading() as connection:
            open_index(self.database, connection)

    def _link(self, link_settings: dict[str, Any]) -> "Journeys":
        from aaver.api.linking import link

        link(self.database, self.model.card, link_settings)
        return self.journeys()
