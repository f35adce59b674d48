"""Applies the writes of attempts whose verdicts stand, with as few statements as their order allows."""

from collections.abc import Callable, Sequence
from itertools import groupby

from msgspec import Struct, structs

from guida_cli.store.crawls import admission, drafts, passes
from guida_cli.store.crawls.pages import PageVisit
from guida_cli.store.results import results
from guida_cli.store.transaction import Tx, indexable
from guida_cli.store.work import enqueue

Write = Callable[[Tx], object]


class InPass(Struct, frozen=True):
    """An attempt at an item whose queue is in a pass."""

    pass_id: int
    queue: str
    key: str | None
    writes: Sequence[Write]
    visit: PageVisit | None


def of_passes(tx: Tx, attempts: Sequence[InPass]) -> list[Write]:
    """Saves the attempts' visits. Returns the writes to apply now, with each put marked as its pass's."""
    writes: list[Write] = []
    for (pass_id, queue), alike in groupby(attempts, lambda one: (one.pass_id, one.queue)):
        current, own = passes.reopen(tx, pass_id), list(alike)
        visits = [one.visit for one in own if one.visit]
        stand = iter(admission.save_visits(tx, current, queue, visits) if visits else ())
        drafted: list[results.Put] = []
        replacing: list[results.Put] = []
        for one in own:
            if one.visit and not next(stand):
                continue
            is_extracted = bool(one.visit and not one.visit.has_script)
            origin = results.Origin(
                pass_id, indexable(one.visit.key if one.visit else one.key or ""), is_extracted
            )
            own_writes = [
                structs.replace(w, origin=origin) if isinstance(w, results.Put) else w for w in one.writes
            ]
            puts = [write for write in own_writes if isinstance(write, results.Put)]
            if current.is_guarded and is_extracted:
                drafted += puts
                own_writes = [write for write in own_writes if not isinstance(write, results.Put)]
            elif current.is_guarded and one.visit and not one.visit.keeps_state:
                replacing += puts
            writes += own_writes
        if drafted:
            drafts.add(tx, drafted)
        if replacing:
            drafts.keep_replaced(tx, pass_id, replacing)
    return writes


def apply(tx: Tx, writes: Sequence[Write]) -> None:
    """Results and new items do not bear on each other, so a run of both kinds is sorted into two."""
    data: list[results.DataWrite] = []
    adds: list[enqueue.Add] = []

    def flush() -> None:
        results.put_all(tx, data)
        enqueue.add_all(tx, adds)
        data.clear()
        adds.clear()

    for write in writes:
        if isinstance(write, results.DataWrite):
            data.append(write)
        elif isinstance(write, enqueue.Add) and not any(entry.ledger_id for entry in write.entries):
            adds.append(write)
        else:
            flush()
            write(tx)
    flush()
