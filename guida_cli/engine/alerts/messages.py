"""An alert, as a notifier gets it."""

import os
import re
from pathlib import Path

from msgspec import structs

from guida_cli.engine.alerts.fitting import Parts, fitted
from guida_cli.formats.terminal import safe
from guida_cli.store.alerts.alerts import Alert

_MOST_BYTES = 1900
"""Discord takes 2,000 characters, and other chat services more."""
_HEADLINES = {
    "failure": "has failed",
    "timeout": "has timed out",
    "interrupted": "was interrupted",
    "missed": "has missed its time",
    "stopped": "has stopped",
    "unknown": "has unknown records",
    "held": "is on hold",
    "dead-letters": "has new dead letters",
    "recovery": "has recovered",
    "success": "has succeeded",
}


class Message(Alert, frozen=True):
    """Its `text` is the whole message, cut to fit a chat service. `cause` is the alert's own text."""

    title: str
    cause: str
    commands: list[str]
    workspace: str
    host: str

    @property
    def parts(self) -> Parts:
        return _parts_of(structs.replace(self, text=self.cause), self.workspace, self.host)


def _parts_of(alert: Alert, workspace: str, host: str) -> Parts:
    # An error may quote a page, and must not be able to pass for a line of advice.
    cause = safe(re.sub(r"\s*\n\s*", " ", f"{alert.name}: {alert.text}"))
    return Parts(cause, "\n".join(alert.advice), f"Alert {alert.id}, in {workspace} on {host}")


def of(alert: Alert, root: Path) -> Message:
    host = os.uname().nodename
    headline = "was interrupted" if "interrupted" in alert.events else _HEADLINES[alert.kind]
    title = safe(f"guida: {alert.name} {headline}") if alert.id else "guida: a test"
    commands = [command for step in alert.advice for command in re.findall("`(.*)`", step)]
    return Message(
        **structs.asdict(structs.replace(alert, text=fitted(_parts_of(alert, str(root), host), _MOST_BYTES))),
        title=title,
        cause=alert.text,
        commands=commands,
        workspace=str(root),
        host=host,
    )
