"""`guida notify test`: a message to each notifier, there and then."""

import asyncio
import time

from msgspec import Struct

from guida_cli.config.validation import suggest
from guida_cli.engine.alerts import messages, sending
from guida_cli.errors import UsageError
from guida_cli.operations.workspace import SCHEDULES_FILE, Workspace
from guida_cli.rules.times import iso
from guida_cli.store.alerts.alerts import Alert


class NotifierCheck(Struct, frozen=True):
    notifier: str
    ok: bool
    error: str | None


def send_to(workspace: Workspace, name: str | None) -> list[NotifierCheck]:
    """With no name, to all. The message has the id 0, and is not stored."""
    declared = workspace.declared_schedules().notifiers
    if not declared or (name is not None and name not in declared):
        hint = (
            suggest(name or "", declared)
            or "; declare one as [notify.NAME], with a webhook, a url or a command"
        )
        raise UsageError(f"{SCHEDULES_FILE} has no notifier{f' {name!r}' if name else ''}{hint}")

    async def send(name: str) -> NotifierCheck:
        text = "this is a test, and alerts will come the same way"
        alert = Alert(0, iso(time.time()), "success", "notifier", name, None, text, ["success"], [], False)
        error = await sending.send(workspace, name, declared[name], messages.of(alert, workspace.root))
        return NotifierCheck(name, not error, error)

    async def send_all() -> list[NotifierCheck]:
        return await asyncio.gather(*map(send, [name] if name else declared))

    return asyncio.run(send_all())
