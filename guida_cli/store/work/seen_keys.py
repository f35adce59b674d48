"""The keys that a file has had so far. A temporary database keeps a long file's out of memory."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from guida_cli.errors import GuidaError


class Sighting(NamedTuple):
    key: str
    place: int
    digest: int
    """Of its row's data."""


class SeenKeys:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute(
            "CREATE TABLE seen (key TEXT PRIMARY KEY, place INTEGER, digest INTEGER) WITHOUT ROWID"
        )

    def add(self, sightings: Sequence[Sighting]) -> dict[int, Sighting]:
        """For each whose key came earlier, by its index, returns that first sighting."""
        before = self._db.total_changes
        try:
            self._db.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?, ?)", sightings)
        except sqlite3.OperationalError as error:
            raise GuidaError(
                f"cannot keep the file's keys in a temporary file: {error}. Nothing was added. "
                "Make room, or set TMPDIR to a folder that has some"
            ) from None
        if self._db.total_changes - before == len(sightings):
            return {}
        repeats, here = {}, set()
        for index, one in enumerate(sightings):
            first = Sighting(*self._db.execute("SELECT * FROM seen WHERE key = ?", [one.key]).fetchone())
            # Several records of a document may share a line.
            if first != one or one.key in here:
                repeats[index] = first
            here.add(one.key)
        return repeats

    def close(self) -> None:
        self._db.close()
