"""`guida alerts`."""

from guida_cli.cli import output
from guida_cli.cli.options import Json, Limit, Offset, workspace
from guida_cli.operations.alerts import notifying


def alerts(limit: Limit = 50, offset: Offset = 0, json: Json = False) -> None:
    """The newest come first. Looking at them keeps none from being logged or sent."""
    found = notifying.latest(workspace(), limit, offset)
    if json:
        return output.as_json(found)
    if not found:
        return output.note("No alert has been raised.")
    rows = [
        (str(one.id), output.local_time(one.raised_at), one.kind, f"{one.source} {one.name}", one.text)
        for one in found
    ]
    output.table(["Alert", "Raised", "Kind", "For", "What happened"], rows)
    newest = {(one.source, one.name, one.kind == "missed"): one for one in reversed(found) if one.open}
    for one in newest.values():
        output.say(f"\nAlert {one.id} is open. {one.name}: {one.text}", "bold")
        for step in one.advice:
            output.say(f"  {step}")
    if unsent := sorted({name for one in found for name in one.unsent}):
        output.note(f"Some have yet to reach {', '.join(unsent)}; `guida doctor` says why.", "yellow")
    return None
