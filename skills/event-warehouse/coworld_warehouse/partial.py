"""What there is to see of a game that died, or whose trace breaks off. No real warehouse ever holds these rows."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from coworld_shared.episodes.model import Episode, EpisodeSet
from coworld_shared.files import data_dir
from coworld_warehouse.build import build
from coworld_warehouse.building.settings import Settings
from coworld_warehouse.decoding.errors import BREAKS
from coworld_warehouse.query import Warehouse


def is_partial(episode: Episode, warehouse: Warehouse) -> bool:
    """Whether the warehouse has left out events that are sound as far as they go."""
    record = warehouse.store.records.get(episode.id)
    return episode.dead or (record is not None and record.fault in BREAKS)


@contextmanager
def partial_warehouse(episode: Episode, expanders: Sequence[str]) -> Iterator[Warehouse]:
    """A scratch warehouse of this one episode. `expanders` are as the user named them."""
    settings = Settings(partial=True, cache=data_dir("traces")).with_expanders(expanders)
    revived = replace(episode, excluded=None, detail=None, dead=False)
    with tempfile.TemporaryDirectory() as folder:
        build(EpisodeSet((revived,), (episode.path,)), folder, settings)
        with Warehouse(folder) as warehouse:
            yield warehouse
