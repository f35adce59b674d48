"""`guida db`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from guida_cli.cli import options, output
from guida_cli.cli.options import Json, Yes, workspace
from guida_cli.cli.progress import Bar
from guida_cli.errors import UsageError
from guida_cli.operations import databases
from guida_cli.operations.stores import URL_VARIABLE
from guida_cli.rules.text import count
from guida_cli.store.transaction import Row

app = options.group()


@app.command()
def backup(
    file: Annotated[Path, Argument(help="A file that does not exist yet.")], json: Json = False
) -> None:
    """Take a consistent copy of a SQLite store, even while it is being worked."""
    size = databases.back_up(workspace(), file)
    output.result({"path": str(file), "bytes": size}, f"Wrote {file} ({size / 1e6:,.1f} MB).", json=json)


@app.command()
def copy(
    to: Annotated[
        str, Option(metavar="TARGET", help=f"`sqlite`, `postgres` for the one in {URL_VARIABLE}, or a URL.")
    ],
    json: Json = False,
) -> None:
    """Copy all data to an empty store, verify it, and switch the workspace to it. The original stays."""
    url = _url_of(to)
    with Bar() as bar:

        def watch(label: str, rows: Iterator[Row], total: int) -> Iterable[Row]:
            return bar.over(rows, lambda done: (label, done, total))

        copied = databases.copy(workspace(), url, watch)
    words = f"Copied and verified {count(copied.rows, 'row')}. The workspace now uses {copied.target}: "
    output.result(
        copied, f"{words}{'keep' if url else 'leave'} {URL_VARIABLE} {'set' if url else 'unset'}.", json=json
    )


@app.command()
def use(json: Json = False) -> None:
    """Switch the workspace to the store in GUIDA_DATABASE_URL, or without that to SQLite. No data moves."""
    name = databases.use_configured(workspace())
    output.result({"store": name}, f"The workspace now uses {name}.", json=json)


@app.command()
def reset(yes: Yes = False, json: Json = False) -> None:
    """Start anew with an empty SQLite store, as when the store is lost or damaged. The old file is kept."""
    options.confirm("Start anew, with no items, results or history?", yes)
    kept = databases.reset(workspace())
    words = "The store is now empty." + (f" The old one is kept as {kept}." if kept else "")
    output.result({"kept": str(kept) if kept else None}, words, json=json)


def _url_of(target: str) -> str | None:
    if target == "sqlite":
        return None
    if target not in ("postgres", "postgresql"):
        return target
    if url := workspace().database_url:
        return url
    raise UsageError(f"set {URL_VARIABLE} to the database to copy to")
