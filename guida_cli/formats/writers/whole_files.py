"""Replacing a file so that a reader, or the disk after a crash, has either all of the old one or all of the new."""

import fcntl
import glob
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

_SUFFIX = ".partial"
_OF_A_BATCH = re.compile(r"\.[0-9a-f]+\.partial")
_FLUSHES_AT_A_TIME = 16


@contextmanager
def replacing(target: Path) -> Iterator[BinaryIO]:
    """Gives a file to write, which takes the target's place once it is on disk."""
    # Not named by the pid, which threads share, and so do containers.
    partial = target.with_name(f"{_stem(target)}.{os.urandom(6).hex()}{_SUFFIX}")
    try:
        with _locked(partial) as out:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            yield out
            out.flush()
            os.fsync(out.fileno())
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    flush(target.parent)


def remove_leftovers(target: Path) -> None:
    """Those of writers of that file which were killed."""
    for leftover in target.parent.glob(f"{glob.escape(_stem(target))}.*{_SUFFIX}"):
        _remove_if_abandoned(leftover)


def _stem(target: Path) -> str:
    return f".{target.name[:100]}"


class FileBatch:
    """Many small files under one folder. A flush for each in turn would take longer than the crawl that made them.

    So only a file that replaces another is flushed first. New ones are flushed together, at the end.
    """

    def __init__(self, root: Path) -> None:
        self._partial = root / f".{os.urandom(6).hex()}{_SUFFIX}"
        self._unflushed: list[Path] = []
        self._folders: set[Path] = set()

    def __enter__(self) -> Self:
        for leftover in self._partial.parent.glob(f".*{_SUFFIX}"):
            if _OF_A_BATCH.fullmatch(leftover.name):
                _remove_if_abandoned(leftover)
        return self

    def write(self, path: Path, content: bytes) -> None:
        """A file that is right already keeps its time, for tools that go by that."""
        is_new = not path.exists()
        if not is_new and path.read_bytes() == content:
            return
        if path.parent not in self._folders:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._folders.add(path.parent)
        with _locked(self._partial) as out:
            out.write(content)
            out.flush()
            self._unflushed.append(path) if is_new else os.fsync(out.fileno())
            self._partial.replace(path)

    def delete(self, path: Path) -> None:
        path.unlink()
        self._folders.add(path.parent)

    def __exit__(self, *_: object) -> None:
        self._partial.unlink(missing_ok=True)
        # A journalling file system serves the flushes that wait at one time with one commit.
        with ThreadPoolExecutor(_FLUSHES_AT_A_TIME) as threads:
            list(threads.map(flush, [*self._unflushed, *self._folders]))


@contextmanager
def _locked(partial: Path) -> Iterator[BinaryIO]:
    """The lock tells others that its writer is alive. One of them may remove the file before it is locked."""
    while True:
        with partial.open("wb") as out:
            with suppress(OSError):
                fcntl.flock(out, fcntl.LOCK_EX)
            if partial.exists():
                yield out
                return


def flush(path: Path) -> None:
    """For a file or a folder. Some file systems cannot flush a folder, and some folders may not be read."""
    with suppress(*[OSError] * path.is_dir()):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove_if_abandoned(partial: Path) -> None:
    """Its writer holds a lock on it, which a kill frees."""
    with suppress(OSError), partial.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(file.fileno()), partial.stat()):
            partial.unlink()
