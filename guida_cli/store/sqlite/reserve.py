"""Disk space that is set aside beside a SQLite store, since deleting rows takes room before it gives any."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

_MOST_BYTES = 16 * 1024 * 1024


class Reserve:
    def __init__(self, store: Path) -> None:
        self._path = store.with_suffix(".reserve")
        self._known_bytes = 0

    def keep_up(self, store_bytes: int) -> None:
        """Grows the reserve with the store, but never by more than half of the disk's free space."""
        if self._known_bytes >= min(store_bytes, _MOST_BYTES):
            return
        with suppress(OSError):
            self._path.touch(0o600)
            self._known_bytes = self._path.stat().st_size
            if self._known_bytes < min(store_bytes, _MOST_BYTES):
                missing = min(2 * store_bytes, _MOST_BYTES) - self._known_bytes
                if 2 * missing < shutil.disk_usage(self._path.parent).free:
                    with self._path.open("ab") as file:
                        file.write(bytes(missing))

    def fit(self, store_bytes: int) -> None:
        """Cuts the reserve down for a store that has shrunk."""
        with suppress(OSError):
            os.truncate(self._path, min(self._path.stat().st_size, store_bytes))
        self._known_bytes = 0
        self.keep_up(store_bytes)

    def release(self) -> None:
        self._known_bytes = 0
        with suppress(OSError):
            self._path.unlink()
