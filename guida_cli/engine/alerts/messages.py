"""An alert, as a notifier gets it."""

import os
import re
from pathlib import Path

from msgspec import structs

from guida_cli.formats.terminal import safe
from guida_cli.store.alerts.alerts import Alert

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
    """Its `text` is the whole message. `cause` is the alert's own."""

    title: str
    cause: str
    commands: list[str]
    workspace: str
    host: str


def of(alert: Alert, root: Path) -> Message:
    host = os.uname().nodename
    headline = "was interrupted" if "interrupted" in alert.events else _HEADLINES[alert.kind]
    title = safe(f"guida: {alert.name} {headline}") if alert.id else "guida: a test"
    # An error may quote a page, and must not be able to pass for a line of advice.
    parts = [
        safe(f"{alert.name}: {alert.text}"),
        "\n".join(alert.advice),
        f"Alert {alert.id}, in {root} on {host}",
    ]
    commands = [command for step in alert.advice for command in re.findall("`(.*)`", step)]
    return Message(
        **structs.asdict(structs.replace(alert, text="\n\n".join(filter(None, parts)))),
        title=title,
        cause=alert.text,
        commands=commands,
        workspace=str(root),
        host=host,
    )
