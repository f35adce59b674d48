"""Noticing that files have been edited."""

from collections.abc import Callable, Iterable
from pathlib import Path

Version = tuple[int, ...] | None


class FileWatch:
    def __init__(self, paths: Callable[[], Iterable[Path]]) -> None:
        """`paths` is asked each time. One that is new to the watch does not count as changed."""
        self._paths = paths
        self._seen = self._versions()
        self._known = dict(self._seen)

    def has_changed(self) -> bool:
        """Since it last said so. It waits for two calls that find the same, in case a file is half-written."""
        earlier, self._seen = self._seen, self._versions()
        self._known = self._seen | self._known
        if self._seen != earlier or self._seen.items() <= self._known.items():
            return False
        self._known = dict(self._seen)
        return True

    def _versions(self) -> dict[Path, Version]:
        return {path: _version(path) for path in self._paths()}


def _version(path: Path) -> Version:
    try:
        facts = path.stat()
    except OSError:
        return None
    return facts.st_ino, facts.st_size, facts.st_ctime_ns
