"""The alerts of dispatches that no scheduled run answers for."""

from guida_cli.config.notify import Event
from guida_cli.rules import advice
from guida_cli.rules.schedules.run_status import trouble_of
from guida_cli.rules.text import count
from guida_cli.store.alerts import alerts
from guida_cli.store.schedules import run_tree
from guida_cli.store.transaction import Tx
from guida_cli.store.work import accounts


def note_end(tx: Tx, id: str, dispatcher: str, *, interrupted: bool = False) -> None:
    """For a dispatch that has completed, failed, stopped by itself, or lost its process."""
    part = accounts.of_list(tx, id)
    assert part
    words = [trouble_of(part), part.left and f"{count(part.left, 'record')} left to launch"]
    if not any(words):
        return note_mended(tx, dispatcher, f"the dispatch {id} has completed")
    if not run_tree.is_answered_for(tx, "dispatch", id):
        own: list[Event] = ["interrupted"] if interrupted else []
        head = f"the dispatch {id} has lost its process" if interrupted else None
        steps = [*advice.to_mend(part), *advice.to_finish(part)] or [
            f"Mend the cause, then start anew: `guida dispatch start {dispatcher}`"
        ]
        text = "; ".join(map(str, filter(None, [head, *words])))
        events = [*own, *advice.events_of(part)] or ["stopped"]
        alerts.add(tx, events, "dispatcher", dispatcher, text, steps, logged=True)
    return None


def note_mended(tx: Tx, dispatcher: str, text: str) -> None:
    """Raises a recovery, unless some dispatch is still open."""
    if not tx.value("SELECT 1 FROM dispatches WHERE dispatcher = ? AND finished_at IS NULL", dispatcher):
        alerts.recover(tx, "dispatcher", dispatcher, text)
