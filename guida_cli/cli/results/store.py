"""`guida store`."""

from typing import Annotated

from typer import Argument, Option

from guida_cli.cli import options, output
from guida_cli.cli.options import Json, Limit, Offset, Yes, confirm, workspace
from guida_cli.cli.results.exporting import Destination, Format
from guida_cli.config.queues import FILE_NAME
from guida_cli.errors import UsageError
from guida_cli.operations.results import results
from guida_cli.rules.text import count
from guida_cli.store.results.results import Direction, Result, Sort

app = options.group()

Collection = Annotated[str, Argument(metavar="COLLECTION", help="The collection's name.")]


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
    when = {
        "Created": found.created_at,
        "Updated": found.updated_at,
        "Seen": found.seen_at,
        "Gone": found.gone_at,
    }
    times = {name: output.local_time(time) for name, time in when.items() if time}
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
    file: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A file, or a folder/ for Markdown. By default, standard output.",
        ),
    ] = None,
    gone: Annotated[bool, Option("--gone", help="Also the records that a pass has found gone.")] = False,
    truncate: Annotated[
        bool, Option("--truncate", help="Cut short the texts that an xlsx cell cannot hold.")
    ] = False,
    json: Annotated[bool, Option("--json", help="With -o, report as JSON. Without, --format json.")] = False,
) -> None:
    """Write a whole collection out."""
    from guida_cli.operations.crawls.changes import pass_warnings

    destination = Destination(file, format, json=json, truncate=truncate)
    if not results.count(workspace(), collection):
        if destination.would_replace:
            raise UsageError(f"{file} is left as it was, since {results.unknown(workspace(), collection)}")
        output.note(results.unknown(workspace(), collection), "yellow")
    is_declared = destination.format in ("xlsx", "markdown") and (workspace().root / FILE_NAME).exists()
    crawls = [(pool.queue, pool.crawl) for pool in workspace().config.pools] if is_declared else []
    extracts = [
        one
        for queue, crawl in crawls
        if crawl
        for one in crawl.extract
        if (one.collection or queue) == collection
    ]
    written = destination.write(workspace(), collection, gone=gone, extracts=extracts)
    for warning in pass_warnings(workspace(), collection):
        output.note(f"guida: {warning}", "yellow")
    if destination.name:
        output.result({"exported": written, "path": file}, destination.in_words(written), json=json)


@app.command()
def changes(collection: Collection, limit: Limit = 50, json: Json = False) -> None:
    """Show what the last pass found new, changed and gone. With --json, there is no limit."""
    from guida_cli.cli.crawls import pass_view
    from guida_cli.operations.crawls.changes import LastPass

    last = LastPass(workspace(), collection)
    return pass_view.print_changes(last) if json else pass_view.show_changes(last, limit)


@app.command()
def clear(collection: Collection, yes: Yes = False, json: Json = False) -> None:
    """Delete a collection's results."""
    if total := results.count(workspace(), collection):
        confirm(f"Delete {count(total, 'result')} from {collection}?", yes)
    deleted = results.clear(workspace(), collection)
    output.result({"deleted": deleted}, f"Deleted {count(deleted, 'result')}.", json=json)


def _show(collection: str, found: list[Result], *, json: bool) -> None:
    if json:
        output.as_json(found)
    elif found:
        output.table(["Key", "Data"], [(one.key + " (gone)" * bool(one.gone_at), one.data) for one in found])
    elif results.count(workspace(), collection):
        output.note("No results match.")
    else:
        output.note(results.unknown(workspace(), collection))
