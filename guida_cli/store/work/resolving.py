"""Recording what a person found out about dead letters, of a queue or of a list."""

from collections.abc import Sequence

from guida_cli.rules.work.transitions import Fate
from guida_cli.store.ledger import ledger
from guida_cli.store.transaction import Tx
from guida_cli.store.work import sent_keys, states
from guida_cli.store.work.states import Resolution


def resolve(tx: Tx, ids: Sequence[int], result: Resolution) -> int:
    """Returns how many it has changed. One that has failed may yet prove to have succeeded."""
    fates: tuple[Fate, ...] = ("unknown", "failed", "rejected") if result == "succeeded" else ("unknown",)
    resolved = [row for fate in fates for row in states.resolve(tx, ids, fate, result)]
    if result == "succeeded":
        sent_keys.remember(tx, [id for _, _, _, id, *_ in resolved])
        ledger.follow(tx, ledger.links(resolved), "resolved")
    return len(resolved)
