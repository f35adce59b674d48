"""Sends one message through Apprise. It has a process of its own, since it loads slowly and cannot be cancelled."""

import json
import logging
import sys

import apprise

from guida_cli.engine.alerts.fitting import Parts, fitted

_TYPES = {"recovery": apprise.NotifyType.SUCCESS, "success": apprise.NotifyType.SUCCESS}


class _FirstComplaint(logging.Handler):
    text = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.text = self.text or record.getMessage()


def main() -> str | None:
    """Returns what has gone wrong."""
    given, complaint = json.load(sys.stdin), _FirstComplaint(logging.WARNING)
    logging.getLogger("apprise").addHandler(complaint)
    service = apprise.Apprise()
    if not service.add(given["url"]):
        return "Apprise cannot use this URL"
    kind = _TYPES.get(given["kind"], apprise.NotifyType.FAILURE)
    # Some services put the title in the message.
    room = min((one.body_maxlen for one in service if one.body_maxlen > 0), default=sys.maxsize)
    room -= len(given["title"].encode()) + len("\r\n")
    text = given["text"] if len(given["text"].encode()) <= room else fitted(Parts(*given["parts"]), room)
    if service.notify(text, given["title"], kind, apprise.NotifyFormat.TEXT):
        return None
    return complaint.text or "Apprise could not send it"


if __name__ == "__main__":
    sys.exit(main())
