"""`guida store`."""

from collections.abc import Iterable
from pathlib import Path
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from typing import Annotated, BinaryIO, Literal, cast

from typer import Argument, Option

from guida_cli.cli import options, output
from guida_cli.cli.options import Json, Limit, Offset, Yes, confirm, workspace
from guida_cli.cli.progress import Bar
from guida_cli.errors import UsageError
from guida_cli.formats.export import WRITE_FORMATS, Row, write_rows
from guida_cli.operations import results
from guida_cli.rules.text import count
from guida_cli.store.results import Direction, Result, Sort

app = options.group()

Collection = Annotated[str, Argument(metavar="COLLECTION", help="The collection's name.")]
Format = Literal["jsonl", "json", "csv", "yaml", "xlsx"]

_LARGEST_IN_MEMORY = 64 * 2**20
_SUFFIXES = {**{name: name for name in WRITE_FORMATS}, "yml": "yaml", "ndjson": "jsonl"}


@app.command("list")
def list_results(
    collection: Annotated[str | None, Argument(help="Without one, the collections are listed.")] = None,
    sort: Annotated[Sort, Option(help="What to sort by.")] = "createdAt",
    order: Annotated[Direction, Option(help="Which way to sort.")] = "asc",
    limit: Limit = 50,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """List the collections, or one collection's results."""
    if collection is not None:
        found = results.page(workspace(), collection, sort, order, limit, offset)
        _show(collection, found, json=json)
        if 0 < len(found) < (total := results.count(workspace(), collection)):
            output.note(
                f"{len(found):,} of {total:,} shown; see --limit and --offset, or `guida store export`."
            )
    elif json:
        output.as_json(results.collections(workspace()))
    elif collections := results.collections(workspace()):
        output.table(["Collection", "Results"], [(one.collection, one.count) for one in collections])
    else:
        output.note("There are no results yet.")


@app.command()
def get(
    collection: Collection, key: Annotated[str, Argument(help="The result's key.")], json: Json = False
) -> None:
    """Show one result."""
    found = results.get(workspace(), collection, key)
    if json:
        return output.as_json(found)
    times = {"Created": output.local_time(found.created_at), "Updated": output.local_time(found.updated_at)}
    return output.fields({"Key": found.key, **times, "Data": found.data})


@app.command()
def search(
    collection: Collection,
    text: Annotated[str, Argument(help="Text to find in keys and data, in any letter case.")],
    limit: Limit = 50,
    json: Json = False,
) -> None:
    """Find results."""
    found = results.search(workspace(), collection, text, limit)
    _show(collection, found, json=json)
    if found and len(found) == limit:
        output.note(f"These are the first {limit:,}; see --limit.")


@app.command()
def export(
    collection: Collection,
    format: Annotated[Format | None, Option(help="By default as the file's name says, else jsonl.")] = None,
    file: Annotated[Path | None, Option("--output", "-o", help="By default, standard output.")] = None,
    json: Annotated[bool, Option("--json", help="With -o, report as JSON. Without, --format json.")] = False,
) -> None:
    """Write a whole collection out."""
    file = None if file == Path("-") else file
    chosen = format or (_format_of(file) if file else "json" if json else "jsonl")
    if chosen == "xlsx" and not file and output.stdout().isatty():
        raise UsageError("a workbook cannot be shown on a terminal; name a file with -o")
    if not (total := results.count(workspace(), collection)):
        output.note(results.unknown(workspace(), collection), "yellow")

    def write(out: BinaryIO) -> int:
        rows = results.to_export(workspace(), collection)
        if out.isatty():
            return _to_terminal(rows, chosen)
        with Bar() as bar:
            return write_rows(bar.over(rows, lambda done: ("Exporting", done, total)), chosen, out)

    if file is None and json and not output.stdout().isatty():
        # Held back until it is whole, so that an error is the only value. In memory, since the disk may be full.
        with SpooledTemporaryFile(_LARGEST_IN_MEMORY) as spool:
            write(cast(BinaryIO, spool))
            spool.seek(0)
            output.printed.json = True
            copyfileobj(spool, output.stdout().buffer)
        return output.stdout().flush()
    if file is None:
        write(output.stdout().buffer)
        return output.stdout().flush()
    written = results.to_file(file, write)
    return output.result(
        {"exported": written, "path": str(file)}, f"Wrote {count(written, 'row')} to {file}.", json=json
    )


@app.command()
def clear(collection: Collection, yes: Yes = False, json: Json = False) -> None:
    """Delete a collection's results."""
    if total := results.count(workspace(), collection):
        confirm(f"Delete {count(total, 'result')} from {collection}?", yes)
    deleted = results.clear(workspace(), collection)
    output.result({"deleted": deleted}, f"Deleted {count(deleted, 'result')}.", json=json)


def _to_terminal(rows: Iterable[Row], format: str) -> int:
    """CSV keeps a value's control characters, which a terminal would obey."""
    with SpooledTemporaryFile(_LARGEST_IN_MEMORY) as spool:
        written = write_rows(rows, format, cast(BinaryIO, spool))
        spool.seek(0)
        for line in spool:
            output.stdout().write(output.safe(line.decode("utf-8-sig").rstrip("\r\n")) + "\n")
    return written


def _format_of(file: Path) -> str:
    suffix = file.suffix[1:].lower()
    if suffix and suffix not in _SUFFIXES:
        raise UsageError(
            f"the name {file.name} does not say which format; give --format ({', '.join(WRITE_FORMATS)})"
        )
    return _SUFFIXES.get(suffix, "jsonl")


def _show(collection: str, found: list[Result], *, json: bool) -> None:
    if json:
        output.as_json(found)
    elif found:
        output.table(["Key", "Data"], [(result.key, result.data) for result in found])
    elif results.count(workspace(), collection):
        output.note("No results match.")
    else:
        output.note(results.unknown(workspace(), collection))
