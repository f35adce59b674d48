"""`g.workspace`: the workspace's files."""

import builtins
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from guida_cli.errors import UsageError
from guida_cli.operations.results.results import to_file
from guida_cli.operations.workspace import STATE_FOLDER
from guida_cli.rules.times import iso
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.traits import Does, does


class File(Struct, frozen=True):
    path: str
    content: str


class Entry(Struct, frozen=True, rename="camel"):
    path: str
    name: str
    type: Literal["file", "directory"]
    size: int
    modified_at: str


class Files:
    """Files in the workspace. Paths are relative to it and cannot lead out. Writes take effect at once."""

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.READ)
    def read_file(self, path: str, *, encoding: str = "utf-8-sig") -> File:
        """A text file's content."""
        file = self._context.path(path)
        with _explained("read", path):
            return File(self._context.workspace.shown(file), file.read_bytes().decode(encoding))

    @does(Does.WRITE_FILE)
    def write_file(self, path: str, content: str, *, append: bool = False) -> Entry:
        """Writes UTF-8 text, and makes the folders on the way. A file is replaced whole or not at all."""
        file = self._context.path(path)
        with _explained("write", path):
            data = content.encode()
            if append:
                self._context.begin_append()
                file.parent.mkdir(parents=True, exist_ok=True)
                # One write to a file in append mode lands whole at its end, whoever else is writing.
                with file.open("ab") as out:
                    out.write(data)
            else:
                to_file(file, lambda out: out.write(data))
            return self._entry(file)

    @does(Does.READ)
    def list(self, path: str = ".") -> builtins.list[Entry]:
        """What a folder holds, by name."""
        folder = self._context.path(path)
        with _explained("list", path):
            entries = []
            for one in sorted(folder.iterdir()):
                if one.name != STATE_FOLDER and one.exists():
                    with suppress(FileNotFoundError):  # Another worker has just removed or renamed it.
                        entries.append(self._entry(one))
            return entries

    @does(Does.READ)
    def get_entry(self, path: str) -> Entry | None:
        """A file or a folder, or null if there is none."""
        file = self._context.path(path)
        with _explained("read", path):
            return self._entry(file) if file.exists() else None

    def _entry(self, path: Path) -> Entry:
        stat = path.stat()
        kind: Literal["file", "directory"] = "directory" if path.is_dir() else "file"
        return Entry(self._context.workspace.shown(path), path.name, kind, stat.st_size, iso(stat.st_mtime))


@contextmanager
def _explained(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f'cannot {verb} "{path}": {error.strerror}') from None
    except (UnicodeError, LookupError) as error:
        raise UsageError(f'cannot {verb} "{path}" as text: {error}') from None
