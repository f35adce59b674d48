"""`guida review`."""

import getpass
from collections import Counter
from typing import Annotated

from msgspec import structs
from typer import Option

from guida_cli.cli import output
from guida_cli.cli.console import require_terminal
from guida_cli.cli.options import MAX_ID, Json, Offset, Queue, workspace
from guida_cli.config.reviews import MAX_TABS, ReviewConfig
from guida_cli.errors import UsageError
from guida_cli.operations.reviews import reviews
from guida_cli.rules.text import count

_DECISIONS_SHOWN = 50


def review(
    queue: Queue,
    tabs: Annotated[
        int | None,
        Option(min=1, max=MAX_TABS, metavar="N", help="Items to hold at once, each with its page."),
    ] = None,
    browser: Annotated[bool, Option(help="Open the items' pages, if there is a display.")] = True,
    reviewer: Annotated[
        str | None, Option(metavar="NAME", envvar="GUIDA_REVIEWER", help="By default, your user name.")
    ] = None,
    decisions: Annotated[
        bool, Option("--decisions", help="List what was decided, the newest first.")
    ] = False,
    limit: Annotated[
        int | None, Option(min=0, max=MAX_ID, metavar="N", help="Of the decisions: 50, or all with --json.")
    ] = None,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """The actions and their keys come from "reviews" in queues.json. Undecided items go back when you quit."""
    if decisions:
        return _list_decisions(queue, _DECISIONS_SHOWN if limit is None and not json else limit, offset, json)
    config = reviews.declared(workspace(), queue)
    if json:
        raise UsageError("a review is a screen; --json goes with --decisions")
    require_terminal("guida review", f"`guida review {queue} --decisions` lists what was decided")
    return _open(structs.replace(config, tabs=tabs or config.tabs), reviewer or _user_name(), browser)


def _open(config: ReviewConfig, reviewer: str, browser: bool) -> None:
    from guida_cli.cli.process import Process
    from guida_cli.console.review_session import ReviewSession

    session = ReviewSession(config, reviewer, pages=browser)
    process = Process(workspace(), session, headed=browser)
    labels = Counter(choice.label for choice in process.run(session.run))
    tally = ", ".join(f"{number:,} {label}" for label, number in labels.items())
    output.say(f"{config.queue}: {count(labels.total(), 'decision')}" + (f" ({tally})." if tally else "."))
    process.exit(session.exit_code)


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise UsageError("this account has no user name to record; give one with --reviewer NAME") from None


def _list_decisions(queue: str, limit: int | None, offset: int, json: bool) -> None:
    found = reviews.decisions(workspace(), queue, limit, offset)
    if json:
        output.as_json(found)
    elif found:
        rows = [
            (
                output.local_time(one.decided_at),
                str(one.item_id),
                one.item_key,
                one.label + (" (undone)" if one.undone_at else ""),
                one.reviewer,
                one.note,
            )
            for one in found
        ]
        output.table(["At", "Item", "Key", "Decision", "By", "Note"], rows)
    else:
        output.note(f"Nothing has been decided in {queue}.")
