"""Where an answer's body goes: into memory, up to a limit, or into a file."""

import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import IO, Self

from guida_cli.errors import PermanentError
from guida_cli.network import urls
from guida_cli.network.messages import Answer, Write

MOST_BYTES = 64 * 1024 * 1024


def too_large(url: str) -> PermanentError:
    return PermanentError(
        f"{urls.shown(url)} is larger than the limit of {MOST_BYTES >> 20} MiB. "
        "Save it to a file, with g.dom.download or the saveTo of g.http"
    )


class InMemory:
    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        self._size = 0
        self._url = ""

    @property
    def content(self) -> bytes:
        return b"".join(self._chunks)

    def open(self, answer: Answer) -> Write:
        self._url = answer.url
        return self._write

    def _write(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self._size += len(chunk)
        if self._size > MOST_BYTES:
            raise too_large(self._url)


class InFile:
    """As a context manager, it puts the file in its place only once the body is whole."""

    def __init__(self, path: Path, on_chunk: Callable[[], object]) -> None:
        self._path = path
        self._draft = path.with_name(f".{secrets.token_hex(8)}.part")
        self._on_chunk = on_chunk
        self._file: IO[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if self._file:
            try:
                with self._file:
                    self._file.flush()
                    if not error:
                        os.fsync(self._file.fileno())
                        self._draft.replace(self._path)
            finally:
                self._draft.unlink(missing_ok=True)

    def open(self, _: Answer) -> Write:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._draft.open("wb")
        return self._write

    def _write(self, chunk: bytes) -> None:
        assert self._file
        self._file.write(chunk)
        self._on_chunk()
