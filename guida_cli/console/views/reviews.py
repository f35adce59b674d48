"""What reviewers have decided in a queue."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.console import RenderableType
from textual.geometry import Size

from guida_cli.console import text
from guida_cli.console.view import Control, View
from guida_cli.console.views import items, ledger
from guida_cli.operations.reviews import reviews
from guida_cli.store.reviews.reviews import Decision


@dataclass(frozen=True)
class Decisions(View[Decision]):
    queue: str

    columns = ("Item", "At", "Decision", "By", "Note")
    newest_first = True

    @property
    def title(self) -> str:
        return f"{self.queue}: decisions"

    def read(self, limit: int, offset: int) -> list[Decision]:
        return reviews.decisions(self.workspace, self.queue, limit, offset)

    def cells(self, one: Decision) -> Sequence[Any]:
        label = one.label + (" (undone)" if one.undone_at else "")
        return f"#{one.item_id}", text.clock(one.decided_at), label, one.reviewer, one.note

    def identity(self, one: Decision) -> Hashable:
        return one.id

    def detail(self, one: Decision, room: Size) -> RenderableType:
        effect = f"{one.effect} {one.target or ''}"
        return text.facts(
            {
                "Decision": one.words,
                "Effect": effect,
                "Key": one.item_key,
                "Undone": text.clock(one.undone_at),
            }
        )

    def when_empty(self) -> str:
        return f"Nothing has been decided yet; `guida review {self.queue}` starts."

    def controls(self, one: Decision) -> Iterator[Control]:
        yield Control("enter", "Item", items.OneItem(self.workspace, one.item_id))
        if one.ledger_item_id:
            yield Control("g", "Ledger", ledger.OneLedgerItem(self.workspace, one.ledger_item_id))
