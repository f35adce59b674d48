"""`guida alerts`."""

from guida_cli.cli import output
from guida_cli.cli.options import Json, Limit, Offset, workspace
from guida_cli.operations import schedules


def alerts(limit: Limit = 50, offset: Offset = 0, json: Json = False) -> None:
    """The newest come first. Looking at them does not keep a scheduler from logging them."""
    found = schedules.latest_alerts(workspace(), limit, offset)
    if json:
        output.as_json(found)
    elif found:
        rows = [
            (output.local_time(one.raised_at), one.kind, f"{one.source} {one.name}", one.text)
            for one in found
        ]
        output.table(["Raised", "Kind", "For", "What happened"], rows)
    else:
        output.note("No alert has been raised.")
