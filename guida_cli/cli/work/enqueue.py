"""`guida enqueue`."""

import re
import shlex
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from guida_cli.cli import output
from guida_cli.cli.options import Json, Queue, Yes, any_workspace, confirm, duration_option
from guida_cli.cli.progress import Bar
from guida_cli.errors import UsageError
from guida_cli.formats.record import Record, is_url, quote, record_from_argument, without_secrets
from guida_cli.operations.work import enqueueing, queues
from guida_cli.rules.text import count, storable
from guida_cli.store.database import StoreError

_FILE, _ORDER, _KEYS = "Reading a file", "Order", "Keys and workflows"


def enqueue(
    queue: Queue,
    items: Annotated[list[str] | None, Argument(metavar="[ITEM]...", help="JSON, or a bare URL.")] = None,
    file: Annotated[
        str | None,
        Option(
            "--file",
            "-f",
            metavar="FILE",
            help="A path, a URL, or - for standard input.",
            rich_help_panel=_FILE,
        ),
    ] = None,
    format: Annotated[
        str | None,
        Option(help="csv, tsv, xlsx, json, jsonl, yaml, xml, sitemap, feed or urls.", rich_help_panel=_FILE),
    ] = None,
    encoding: Annotated[str | None, Option(help="Such as cp1252.", rich_help_panel=_FILE)] = None,
    sheet: Annotated[str | None, Option(help="A workbook's sheet.", rich_help_panel=_FILE)] = None,
    columns: Annotated[
        str | None,
        Option(metavar="A,B", help="The columns' names, for a table with no header.", rich_help_panel=_FILE),
    ] = None,
    header_row: Annotated[
        int | None,
        Option(min=1, max=10**9, metavar="N", help="The row that names the columns.", rich_help_panel=_FILE),
    ] = None,
    skip_rows: Annotated[
        str | None,
        Option(metavar="N,N", help="Rows to leave out, such as units or totals.", rich_help_panel=_FILE),
    ] = None,
    path_to_records: Annotated[
        str | None,
        Option(
            "--records",
            metavar="PATH",
            help="The list inside a document, such as data.items.",
            rich_help_panel=_FILE,
        ),
    ] = None,
    key: Annotated[
        str | None,
        Option(metavar="FIELD", help="Skip records whose key the queue has.", rich_help_panel=_KEYS),
    ] = None,
    again: Annotated[
        bool, Option("--again", help="Skip a key only while it is unfinished.", rich_help_panel=_KEYS)
    ] = False,
    mend: Annotated[
        bool,
        Option(
            "--mend", help="Replace and queue the rows that were rejected or failed.", rich_help_panel=_KEYS
        ),
    ] = False,
    new_pass: Annotated[
        bool, Option("--new-pass", help="Let the queue take each key once more.", rich_help_panel=_KEYS)
    ] = False,
    also: Annotated[
        list[str] | None,
        Option(metavar="QUEUE", help="Another queue that takes part in that pass.", rich_help_panel=_KEYS),
    ] = None,
    workflow: Annotated[
        str | None, Option(metavar="NAME", help="Start a run in the ledger.", rich_help_panel=_KEYS)
    ] = None,
    stage: Annotated[
        str | None,
        Option(metavar="NAME", help="The run's first stage; by default the queue.", rich_help_panel=_KEYS),
    ] = None,
    priority: Annotated[int, Option(metavar="N", help="Higher goes first.", rich_help_panel=_ORDER)] = 0,
    group: Annotated[str | None, Option(help="One group for all.", rich_help_panel=_ORDER)] = None,
    group_by: Annotated[
        str | None, Option(metavar="FIELD", help="A field, or `host` for the URL's.", rich_help_panel=_ORDER)
    ] = None,
    delay: Annotated[float, duration_option("Keep the items back this long.")] = 0,
    max_retries: Annotated[int | None, Option(metavar="N", help="In place of the pool's.")] = None,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """If any record is bad, none is added."""
    if bool(items) == (file is not None):
        raise UsageError("give either items or --file; `--file -` reads standard input")
    if also and not new_pass:
        raise UsageError("--also needs --new-pass")
    for other in also or ():
        queues.known(any_workspace(), other)
    options = enqueueing.options(priority, delay, max_retries, again)
    plan = enqueueing.Plan(
        options,
        key,
        group,
        group_by,
        workflow,
        stage,
        storable(without_secrets(file) if file and is_url(file) else file or "arguments"),
        (queue, *(also or ())) if new_pass else (),
        mend,
    )
    with ExitStack() as stack:
        bar = stack.enter_context(Bar())
        accepted = False

        def on_saving(saved: int, total: int) -> None:
            nonlocal accepted
            accepted = True
            bar.show("Saving", saved, total)

        if file is None:
            records, where = _from_arguments(items or []), _argument_of
        else:
            from guida_cli.formats.records import RecordSource
            from guida_cli.operations import downloads

            source = RecordSource(
                None if file == "-" else file if is_url(file) else Path(file),
                name=without_secrets(file) if is_url(file) else None,
                format=format,
                encoding=encoding,
                sheet=sheet,
                records=path_to_records,
                columns=None if columns is None else columns.split(","),
                header_row=header_row,
                skip_rows=_row_numbers(skip_rows) if skip_rows else (),
                fetch=downloads.fetch,
            )
            stack.enter_context(source)
            records, where = (
                bar.over(source, lambda _: ("Reading", source.position, source.size)),
                source.where,
            )
        try:
            done = enqueueing.enqueue_records(
                any_workspace(), queue, records, plan, where, on_saving, partial(confirm, yes=yes)
            )
        except (KeyboardInterrupt, StoreError):
            if accepted:
                output.note("Interrupted, but the whole file is accepted: workers will find every item.")
            raise
    for guess in [] if file is None else source.guesses(is_keyed=bool(key)):
        output.note(guess)
    if json:
        output.as_json(done)
    else:
        (_show_mended if mend else partial(_show_added, again=again))(queue, done)
    if new_pass and (others := queues.keeping_keys(any_workspace(), plan.new_pass)):
        output.note(
            f"guida: {', '.join(others)} will still skip known keys. If this pass feeds one, name it with --also",
            "yellow",
        )
    if why := queues.unattended(any_workspace(), queue):
        output.note(f"guida: {why}", "yellow")


def _row_numbers(text: str) -> list[int]:
    if not re.fullmatch(r" *[0-9]{1,10} *(, *[0-9]{1,10} *)*", text):
        raise UsageError(f"--skip-rows takes the rows' numbers, such as 2,15, and not {text!r:.80}")
    return [int(number) for number in text.split(",")]


def _from_arguments(items: list[str]) -> Iterator[Record]:
    for place, text in enumerate(items, 1):
        record = record_from_argument(text)
        yield Record(record.text, record.value, place)


def _argument_of(record: Record) -> str:
    return f"item {record.place}"


def _show_added(queue: str, done: enqueueing.Enqueued, *, again: bool) -> None:
    output.say(
        f"Added {count(done.added, 'item')} to {queue}" + (f", in {done.run_id}." if done.run_id else ".")
    )
    if done.skipped:
        why = (
            "still unfinished."
            if again
            else "in this list twice, or known to the queue. --again adds those that the queue has finished."
        )
        output.say(f"Skipped {count(done.skipped, 'item')} with a key that is {why}", "yellow")
    if done.differing:
        output.say(
            f"The queue has other data under some keys, such as {_listed(done.differing)}. "
            "--mend replaces rows that were rejected or failed.",
            "yellow",
        )


def _show_mended(queue: str, done: enqueueing.Enqueued) -> None:
    new = f", and added {count(done.added, 'row')} with a new key" if done.added else ""
    output.say(f"Put {count(done.mended, 'rejected or failed row')} back in {queue}{new}.")
    if done.left:
        output.say(
            f"Left alone: {', '.join(f'{number:,} {status}' for status, number in done.left.items())}."
        )
    if done.differing:
        output.say(f"Changes to those are not taken, as to {_listed(done.differing)}.", "yellow")
    if done.left.get("unknown"):
        output.say(
            f"Look for the unknown ones in the application, then `guida dead-letter resolve {shlex.quote(queue)} "
            "--key KEY --as succeeded` or `--as failed`.",
            "yellow",
        )


def _listed(keys: list[str]) -> str:
    return ", ".join(map(quote, keys))
