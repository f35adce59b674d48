"""What the commands that run scripts share: the log, the live table and the closing account."""

import sys
import time
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, TextIO

from typer import Exit

from guida_cli.cli import output
from guida_cli.cli.crawls import pass_view
from guida_cli.cli.dispatch import dispatch_view
from guida_cli.cli.ledger.ledger import show_runs
from guida_cli.cli.live import live
from guida_cli.cli.process import Process
from guida_cli.cli.work import pool_view
from guida_cli.engine.engine import Engine
from guida_cli.operations import background
from guida_cli.operations.dispatch import dispatches
from guida_cli.operations.work import workers
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count

if TYPE_CHECKING:
    from rich.console import RenderableType

    from guida_cli.operations.work.summary import QueueAccount, Summary

_Work = tuple[list[workers.PoolStatus], list[dispatches.DispatchStatus]]


class Log:
    """To standard error, with the time where that is a file. A reader that has gone does not stop the work."""

    def log(self, source: str, text: str) -> None:
        self._write(f"{source}: {text}" if source else text, "")

    def warn(self, text: str) -> None:
        self._write(text, "yellow")

    def _write(self, text: str, style: str) -> None:
        with suppress(OSError):
            output.note(text if output.stderr().isatty() else f"{time.strftime('%F %T')} {text}", style)


def new_process(workspace: Workspace, *, headed: bool, grace: float) -> Process:
    return Process(workspace, Log(), headed=headed, grace=grace)


async def watch_pools(engine: Engine) -> "Summary":
    """Shows this process's pools and dispatches until they end."""
    with showing(engine):
        return await engine.finish()


def showing(engine: Engine) -> AbstractContextManager[None]:
    """A live table of this process's work."""

    def read() -> _Work:
        mine = {pool.config.queue for pool in engine.pools.started}
        pools = [status for status in workers.status(engine.runtime.workspace) if status.queue in mine]
        return pools, [status for status in engine.dispatches.statuses() if not status.finished_at]

    return live(read, _renderable, _lines, output.stderr())


def _renderable(work: _Work) -> "RenderableType":
    from rich.console import Group

    pools, handed_out = work
    return Group(*([pool_view.renderable(pools)] if pools else []), dispatch_view.renderable(handed_out))


def _lines(work: _Work) -> str:
    return f"{pool_view.plain_lines(work[0])}\n{dispatch_view.lines(work[1])}".strip()


def go_to_background(workspace: Workspace) -> background.Detached:
    """Runs this same command again in a background process, and returns once that is under way."""
    arguments = sys.argv[1:]
    detached = background.detach(workspace, arguments, output.stderr().write)
    if detached.ready is None:
        output.printed.errors += filter(None, [detached.error])
        raise Exit(detached.exit_code)
    return detached


def show_summary(summary: "Summary", to: TextIO | None = None) -> None:
    for account in summary.queues:
        style = "red" if account.has_failed else "yellow" if account.remaining else "green"
        output.say(_account(account), style, to=to)
        for advice in [*(account.rendering.lines() if account.rendering else ()), *_advice(account)]:
            output.say(f"  {advice}", to=to)
    for report in summary.passes:
        pass_view.show(report, to)
    for warning in summary.warnings:
        output.say(warning, "yellow", to=to)
    for status in summary.dispatches:
        dispatch_view.show_account(status, to)
    if summary.failed_after_commit:
        output.say(f"{count(summary.failed_after_commit, 'script')} failed after committing.", "red", to=to)
    if summary.ledger_runs:
        output.say(to=to)
        show_runs(summary.ledger_runs, to)
        if summary.ledger_differences:
            differences = count(summary.ledger_differences, "difference")
            output.say(
                f"The ledger and the queues have {differences}: `guida ledger reconcile`", "red", to=to
            )
        else:
            output.say("The ledger and the queues agree.", to=to)


def _account(account: "QueueAccount") -> str:
    apart = {"rejected": account.rejected, "unknown": account.unknown}
    words = f"{account.queue}: {account.done:,} done, {account.dead - sum(apart.values()):,} dead"
    words += "".join(f", {number:,} {word}" for word, number in apart.items() if number)
    words += f", {account.held:,} held"
    if left := account.remaining - account.held:
        words += f", {left:,} still waiting"
    return words + (f" ({count(account.retried, 'attempt')} retried)" if account.retried else "")


def _advice(account: "QueueAccount") -> list[str]:
    queue = account.queue
    was_idle = account.total_done and not (account.done or account.dead or account.remaining)
    advice = {
        f"No item was left to do. Other runs have done {account.total_done:,}": was_idle,
        f"{count(account.other_dead, 'more item')} died in other processes, or of crashes": account.other_dead,
        f"{count(account.total_dead, 'dead letter')} in all: `guida dead-letter list {queue}`": account.total_dead,
        f"{count(account.total_unknown, 'unknown item')} may have had their effect. Check each of "
        f"`guida dead-letter list {queue} --unknown`, then `guida dead-letter resolve {queue}`": account.total_unknown,
        f"Held items wait for a release: `guida queue show {queue}`": account.held,
        f"The pool is on hold: {account.hold_reason}": account.hold_reason,
        f"The queue is paused: `guida workers resume {queue}`": account.paused,
        f"{count(account.unstable, 'attempt')} read a page that had not become stable: "
        f"`guida tasks list --queue {queue}`": account.unstable,
        f"{count(account.failed_after_commit, 'script')} failed after committing, so later writes may be missing: "
        f"`guida tasks list --queue {queue}`": account.failed_after_commit,
    }
    return [words for words, applies in advice.items() if applies]
