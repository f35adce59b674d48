"""Why an execution, or an attempt at a scheduled task, did not succeed."""

from typing import Literal

from msgspec import Struct

Blame = Literal["work", "setup", "crash", "budget", "nobody"]
"""work:   the script, or what it was given.
setup:  the config, the script's text, a missing secret or browser. No item could succeed.
crash:  the process that ran the script, or its browser, died.
budget: a scheduled run used up its time.
nobody: guida stopped, or the item has to wait.
"""


class FailureCause(Struct, frozen=True):
    status: Literal["failed", "timeout", "cancelled", "interrupted", "deferred", "stopped"]
    """An item is `deferred` to wait for its host. A scheduled run is `stopped` with work left."""
    reason: str
    blame: Blame = "work"
    permanent: bool = False
    """Another attempt would do no good, or would do harm."""
    delay: float = 0.0
    """The seconds for which a deferred item waits."""
    missing_url: str | None = None
    """The page whose 404 or 410 it was."""
