"""Dispatches in an overlay."""

from guida_cli.store.dispatch import dispatches
from guida_cli.store.overlay.rows import StoreView
from guida_cli.store.transaction import Tx
from guida_cli.store.work import queues


def with_dispatch(view: StoreView, name: str) -> Tx:
    """The dispatch that has this id, or the latest of this dispatcher, and what decides its state."""
    if view.is_overlay:
        for found in dispatches.latest(view.real, name, 1):
            _copy(view, found.id)
        _copy(view, name)
        view.copy("dispatch_profiles", "dispatcher = ?", name)
    return view.copy("meta", "TRUE")


def _copy(view: StoreView, id: str) -> None:
    view.copy("dispatches", "id = ?", id)
    view.copy("lists", "id = ?", id)
    view.copy("queues", "name = ?", queues.of_list(id))
