"""`g.dispatch`: handing a list out as child runs."""

from typing import Any, NoReturn

from guida_cli.config.dispatch import Rules
from guida_cli.config.feeds import ListSource
from guida_cli.errors import GuidaError, UsageError
from guida_cli.masking import excerpt
from guida_cli.operations.dispatch import dispatch_control, dispatches
from guida_cli.operations.dispatch.dispatches import DispatchStatus
from guida_cli.rules import fields
from guida_cli.rules.text import storable
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.traits import Does, does
from guida_cli.store.overlay.dispatches import with_dispatch
from guida_cli.store.overlay.rows import StoreView
from guida_cli.store.work.states import NewRecord

_DISPATCHES = ("dispatches",)


class Dispatch:
    """The dispatchers of schedules.toml."""

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.WRITE)
    def start(self, name: str, records: list[Any], *, rules: Rules | None = None, again: bool = False) -> str:
        """Returns the dispatch's id at once. Its children go on after this script ends.

        Throws if the dispatcher is busy or suspended. In a per-item script, it starts with the verdict.
        Keys that the dispatcher has sent are left out, unless `again` is set.
        """
        context = self._context
        if not context.policy.may_dispatch:
            raise UsageError("a child cannot dispatch; let it enqueue the work for a pool")
        if not isinstance(records, list | tuple):
            raise UsageError(f"g.dispatch.start takes a list of records, not {excerpt(records)}")
        new = context.store.run(
            lambda: dispatch_control.draft(
                context.workspace,
                name,
                context.process.process_id,
                f"task-{context.task_id}",
                rules,
                origin=context.worker.origin,
                again=again,
            )
        )
        context.process.check_script(new.config.child)
        texts = [_entry(record, number, new.config) for number, record in enumerate(records, 1)]
        keys = fields.UniqueKeys()
        for one in texts:
            keys.add(one.key, one.number)
        promised = False

        def write(view: StoreView) -> None:
            dispatch_control.begin_with(with_dispatch(view, name), new, texts, promised=promised)

        context.journal.change(_DISPATCHES, write, new_work=True)
        promised = True
        context.report_start("dispatch", new.id)
        return new.id

    @does(Does.NOTHING)
    def fail(self, reason: str) -> NoReturn:
        """Ends a child that knows that it had no effect, as when a server answers 200 with "declined".

        Its record is `failed` rather than `unknown`, so a plain `redo` runs it again.
        """
        context = self._context
        context.check_open()
        context.declared_failure = context.clean(str(reason))
        context.effects.disclaim()
        raise GuidaError(context.declared_failure)

    @does(Does.READ)
    def status(self, id: str) -> DispatchStatus:
        """A dispatch's progress."""
        self._context.store.run(lambda: dispatches.recover(self._context.workspace))
        return self._context.journal.read(
            _DISPATCHES,
            lambda view: dispatches.status_of(
                view.tx, dispatches.find(with_dispatch(view, storable(id)), id)
            ),
        )


def _entry(record: Any, number: int, feed: ListSource) -> NewRecord:
    try:
        return NewRecord(number, *fields.for_dispatch(record, feed))
    except UsageError as error:
        raise UsageError(f"record {number:,}: {error}; nothing was dispatched") from None
