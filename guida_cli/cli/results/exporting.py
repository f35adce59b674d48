"""Where an export goes: a file, a folder or standard output."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, Literal, cast

from guida_cli.cli import output
from guida_cli.cli.progress import Bar
from guida_cli.config.crawls import ExtractConfig
from guida_cli.errors import UsageError
from guida_cli.formats.export import WRITE_FORMATS, write_rows
from guida_cli.formats.writers import whole_files
from guida_cli.operations.results import results
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count

Format = Literal["jsonl", "json", "csv", "yaml", "xlsx", "markdown"]

_LARGEST_IN_MEMORY = 64 * 2**20
_SUFFIXES = {**{name: name for name in WRITE_FORMATS}, "yml": "yaml", "ndjson": "jsonl"}


class Destination:
    def __init__(
        self, name: str | None, format: str | None, *, json: bool = False, truncate: bool = False
    ) -> None:
        """Raises UsageError before there is anything to write. With no name, or `-`, it is standard output."""
        self.name = None if name == "-" else name
        self._path = Path(self.name).absolute() if self.name else None
        self.format = format or (_format_of(self.name) if self.name else "json" if json else "jsonl")
        self._json, self._truncate = json, truncate
        if truncate and self.format != "xlsx":
            raise UsageError(f"--truncate is for xlsx, and {self.format} has room for any text. Leave it out")
        if self.format == "xlsx" and not self._path and output.stdout().isatty():
            raise UsageError("a workbook cannot be shown on a terminal; name a file with -o")
        if self.format == "markdown" and not self._path:
            raise UsageError("Markdown goes to a folder; name one with -o")

    @property
    def would_replace(self) -> bool:
        return bool(self._path and self._path.is_file() and self._path.stat().st_size)

    def check(self) -> None:
        """Raises UsageError if the place cannot be written, for a command that would find out only hours later."""
        if not (path := self._path) or path.is_char_device():
            return
        if path.exists() and path.is_dir() != (self.format == "markdown"):
            raise UsageError(f"{self.name} is a {'folder' if path.is_dir() else 'file'}; choose another name")
        folder = next(one for one in [*[path] * path.is_dir(), *path.parents] if one.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise UsageError(f"cannot write {self.name}: {folder} is no folder that guida may write to")

    def write(
        self,
        workspace: Workspace,
        collection: str,
        *,
        gone: bool = False,
        extracts: Sequence[ExtractConfig] = (),
    ) -> int:
        """`extracts` are those of the crawls that store the collection. They know its dates, and how to link."""
        total = results.count(workspace, collection)

        def write(out: BinaryIO) -> int:
            rows = results.to_export(workspace, collection, gone=gone)
            with Bar() as bar:
                return write_rows(
                    bar.over(rows, lambda done: ("Exporting", done, total)),
                    self.format,
                    out,
                    truncate=self._truncate,
                    dates={name for one in extracts for name in one.fields_of("date")},
                )

        if self._path and self.format == "markdown":
            is_local = any(one.links == "local" for one in extracts)
            return results.to_folder(workspace, collection, self._path, local_links=is_local)
        return self.write_with(write)

    def write_with(self, write: Callable[[BinaryIO], int]) -> int:
        """For a file or standard output. `write` returns the number of rows."""
        if self._path:
            whole_files.remove_leftovers(self._path.resolve())
            return results.to_file(self._path, write)
        if output.stdout().isatty():
            return _to_terminal(write)
        if self._json:
            # Held back until it is whole, so that an error is the only value. In memory, since the disk may be full.
            with SpooledTemporaryFile(_LARGEST_IN_MEMORY) as spool:
                written = write(cast(BinaryIO, spool))
                spool.seek(0)
                output.printed.json = True
                copyfileobj(spool, output.stdout().buffer)
        else:
            written = write(output.stdout().buffer)
        output.stdout().flush()
        return written

    def in_words(self, written: int) -> str:
        return f"Wrote {count(written, 'page' if self.format == 'markdown' else 'row')} to {self.name}."


def _to_terminal(write: Callable[[BinaryIO], int]) -> int:
    """CSV keeps a value's control characters, which a terminal would obey."""
    with SpooledTemporaryFile(_LARGEST_IN_MEMORY) as spool:
        written = write(cast(BinaryIO, spool))
        spool.seek(0)
        for line in spool:
            output.stdout().write(output.safe(line.decode("utf-8-sig").rstrip("\r\n")) + "\n")
    return written


def _format_of(name: str) -> str:
    file = Path(name)
    if name.endswith("/") or file.is_dir():
        return "markdown"
    suffix = file.suffix[1:].lower()
    if suffix and suffix not in _SUFFIXES:
        raise UsageError(
            f"the name {file.name} does not say which format; give --format ({', '.join(WRITE_FORMATS)}), "
            "or end it with / for a folder of Markdown"
        )
    return _SUFFIXES.get(suffix, "jsonl")
