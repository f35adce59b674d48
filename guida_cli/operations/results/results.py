"""Reading, searching and exporting results."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from msgspec import Raw

from guida_cli.config.validation import suggest
from guida_cli.errors import GuidaError, UsageError
from guida_cli.formats.export import Row as ExportRow
from guida_cli.formats.jsontext import dumps
from guida_cli.formats.writers import whole_files
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.crawls.links import normalised
from guida_cli.rules.text import key_text
from guida_cli.store import room
from guida_cli.store.results import results
from guida_cli.store.results.results import Result
from guida_cli.store.transaction import Row, Tx

_PAGE = 200


def collections(workspace: Workspace) -> list[results.Collection]:
    with workspace.db.read() as tx:
        return results.collections(tx)


def count(workspace: Workspace, collection: str) -> int:
    with workspace.db.read() as tx:
        return results.count(tx, collection)


def clear(workspace: Workspace, collection: str) -> int:
    """Deletes a collection's results in steps, and gives their room back."""
    with workspace.db.read() as tx:
        ids = results.ids(tx, collection)
    deleted = room.delete(workspace.db, ids, results.delete_by_id)
    room.give_back(workspace.db)
    return deleted


def unknown(workspace: Workspace, collection: str) -> str:
    """Words for a collection with nothing in it, which is often a misspelt one."""
    known = [found.collection for found in collections(workspace)]
    return f'the collection "{collection}" has no results{suggest(collection, known)}'


def page(
    workspace: Workspace,
    collection: str,
    sort: results.Sort,
    order: results.Direction,
    limit: int,
    offset: int,
) -> list[Result]:
    with workspace.db.read() as tx:
        return results.in_order(tx, collection, sort, order, limit, offset, Raw)


def get(workspace: Workspace, collection: str, key: str) -> Result:
    with workspace.db.read() as tx:
        found = results.get(tx, collection, key_text(key), Raw)
    if found is None:
        raise UsageError(f'the collection "{collection}" has no key "{key}"')
    return found


def search(workspace: Workspace, collection: str, text: str, limit: int | None) -> list[Result]:
    return [
        results.from_row(row, Raw) for row in matching(_in_short_reads(workspace, collection), text, limit)
    ]


def matching(rows: Iterable[Row], text: str, limit: int | None) -> Iterator[Row]:
    """Rows whose key or data holds the text, in any letter case. SQL's `lower` knows only ASCII."""
    in_key, in_json = text.casefold(), dumps(text)[1:-1].casefold()
    return islice((row for row in rows if in_key in row[0].casefold() or in_json in row[1].casefold()), limit)


def scan(tx: Tx, collection: str) -> Iterator[Row]:
    return _paged(lambda position: results.after(tx, collection, position, _PAGE))


def stream(workspace: Workspace, collection: str) -> Iterator[Result]:
    """Every result that is not gone, oldest first."""
    return (one for one in map(results.from_row, _in_short_reads(workspace, collection)) if not one.gone_at)


def to_export(workspace: Workspace, collection: str, *, gone: bool = False) -> Iterator[ExportRow]:
    for row in _in_short_reads(workspace, collection):
        one = results.from_row(row, str)
        if gone or not one.gone_at:
            yield ExportRow(one.key, one.data, one.created_at, one.updated_at, one.seen_at, one.gone_at)


def to_folder(workspace: Workspace, collection: str, path: Path, *, local_links: bool = False) -> int:
    """A Markdown file for each page. The files of pages that are gone are deleted."""
    from guida_cli.formats.writers import folder

    shared = folder.common_folder(row[0] for row in _in_short_reads(workspace, collection))
    try:
        keys = (row.key for row in to_export(workspace, collection))
        links = folder.LocalLinks(keys, path, shared, _key_of) if local_links else None
        return folder.write(to_export(workspace, collection, gone=True), path, shared, links)
    except OSError as error:
        raise GuidaError(f"cannot write {error.filename or path}: {error.strerror}") from None


def _key_of(url: str) -> str:
    return both[1] if (both := normalised(url)) else url


def to_file(path: Path, write: Callable[[BinaryIO], int]) -> int:
    """An earlier file is replaced only by a whole new one."""
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as out:
                return write(out)
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with whole_files.replacing(target) as out:
            written = write(out)
    except OSError as error:
        raise GuidaError(f"cannot write {path}: {error.strerror}") from None
    return written


def _in_short_reads(workspace: Workspace, collection: str) -> Iterator[Row]:
    """A reader that stalls holds no snapshot, so it cannot make the write-ahead log grow."""

    def read(position: int) -> list[Row]:
        with workspace.db.read() as tx:
            return results.after(tx, collection, position, _PAGE)

    return _paged(read)


def _paged(read: Callable[[int], list[Row]]) -> Iterator[Row]:
    position = 0
    while rows := read(position):
        yield from rows
        position = rows[-1][-1]
