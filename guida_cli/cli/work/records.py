"""What the commands for queues, batches and dispatches share about keys and unknown records."""

from collections.abc import Sequence
from typing import Annotated, TextIO

from typer import Argument, Option

from guida_cli.cli import output
from guida_cli.operations.work.records import SkippedRecord
from guida_cli.rules.schedules.run_status import SkippedRecords
from guida_cli.store.work.states import Resolution

Again = Annotated[
    bool,
    Option(
        "--again", help="Send every key, even those that have been sent or are unknown. For this start only."
    ),
]
As = Annotated[
    Resolution, Option("--as", help="Whether they had their effect. `failed` lets them run again.")
]
Keys = Annotated[
    list[str] | None, Option("--key", metavar="KEY", help="The one with this key. It may be repeated.")
]
Numbers = Annotated[
    list[int] | None, Argument(metavar="[NUMBER]...", help="By default, all unknown records.")
]


def show_left_out(left_out: SkippedRecords, command: str, to: TextIO | None = None) -> None:
    for sentence in left_out.sentences():
        output.say(f"  {sentence[0].upper()}{sentence[1:]}", to=to)
    output.say(f"  Each record that was left out, and why: `{command}`", to=to)


def show_skipped(found: Sequence[SkippedRecord], *, json: bool) -> None:
    if json:
        output.as_json(found)
    elif found:
        output.table(
            ["Record", "Key", "Why", "Input"],
            [(str(one.number), one.key, one.reason, one.data) for one in found],
        )
    else:
        output.note("No record that is still kept was left out.")
