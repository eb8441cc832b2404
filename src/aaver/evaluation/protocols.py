"""Protocols: which images are the queries, which the gallery, and which matches do not count."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from aaver.datasets import Dataset, Record
from aaver.errors import AaverError, UsageError
from aaver.retrieval.distances import Indices


@dataclass(frozen=True)
class Protocol:
    name: str
    # The names of the splits. None takes every labelled image that is not for training.
    queries: str | None = "query"
    gallery: str | None = "gallery"
    # A gallery image of the query's vehicle from the query's camera is ignored.
    other_cameras: bool = True
    # A track counts as one gallery item, at the least distance of its images.
    by_track: bool = False
    # If not 0, so many times one image of each vehicle is drawn as the gallery.
    draws: int = 0
    labelled: bool = True

    def records(self, dataset: Dataset) -> list[Record]:
        if self.queries is None:
            usable = (r for r in dataset.records if r.vehicle is not None and r.split != "train")
            return list({record.path: record for record in usable}.values())
        return [r for r in dataset.records if r.split in (self.queries, self.gallery)]

    def trials(self, records: Sequence[Record], seed: int) -> Iterator[tuple[Indices, Indices]]:
        """Yield the rows of the queries and of the gallery, once for each trial."""
        rows = np.arange(len(records))
        if self.draws:
            vehicles = np.array([record.vehicle for record in records])
            for draw in range(self.draws):
                shuffled = np.random.default_rng([seed, draw]).permutation(rows)
                gallery = np.sort(shuffled[np.unique(vehicles[shuffled], return_index=True)[1]])
                yield np.delete(rows, gallery), gallery
        elif self.queries is None:
            yield rows, rows
        else:
            is_query = np.array([record.split == self.queries for record in records], dtype=bool)
            yield rows[is_query], rows[~is_query]


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("image-to-image"),
        Protocol("image-to-track", by_track=True),
        Protocol("cross-camera", None, None),
        *(
            Protocol(f"vehicleid-{n}", f"test-{n}", f"test-{n}", draws=10)
            for n in (800, 1600, 2400)
        ),
        *(
            Protocol(f"veri-wild-{size}", f"query-{size}", f"gallery-{size}")
            for size in ("small", "medium", "large")
        ),
        Protocol("vric", other_cameras=False),
        Protocol("cityflow", labelled=False),
    )
}


def fitting_protocols(dataset: Dataset) -> tuple[str, ...]:
    """Return the names of the protocols that can score a data set, its default first."""
    if dataset.protocols:
        return dataset.protocols
    queries, gallery = dataset.split("query"), dataset.split("gallery")
    if bool(queries) != bool(gallery) or not PROTOCOLS["cross-camera"].records(dataset):
        return ()
    if not queries:
        return ("cross-camera",)
    tracks = ("image-to-track",) if any(record.track for record in gallery) else ()
    return ("image-to-image", *tracks, "cross-camera")


def choose_protocol(dataset: Dataset, name: str | None) -> Protocol:
    if name is not None and name not in PROTOCOLS:
        raise UsageError(f"no protocol is named {name!r}; there are {', '.join(PROTOCOLS)}")
    if not (fitting := fitting_protocols(dataset)):
        raise AaverError(
            f"{dataset.source}: nothing to score. That needs images with a vehicle (a column in a "
            "label file, or one folder a vehicle), in both 'query' and 'gallery' or in no split"
        )
    if name is not None and name not in fitting:
        raise UsageError(f"{dataset.source} can be scored by {', '.join(fitting)}, not by {name}")
    return PROTOCOLS[name or fitting[0]]
