"""How each kind of execution waits, writes and may repeat. Nothing else differs between them."""

from typing import Literal

from msgspec import Struct

WaitPolicy = Literal["requeue", "wait", "fail"]
"""What a request does about a host that is down or asks for a long wait.

requeue: the item goes back to its queue, at no cost in attempts. One that may have had an effect waits.
wait:    the script waits, up to the outage limit.
fail:    the script gets the error of an outage, and waiting for a rate limit counts towards its timeout.
"""


class Policy(Struct, frozen=True):
    waits: WaitPolicy
    writes: Literal["with_verdict", "at_once"]
    """When its writes to the store are saved."""
    retries: bool = False
    """Whether its item gets another attempt after a failure or a crash. If not, returning is a verdict too."""
    is_wary: bool = False
    """Whether it is taken to do things that guida cannot see. A click then counts as an effect, as does a timeout."""
    may_dispatch: bool = True
    input_is_item: bool = False
    """A per-item script gets its input as an item that no queue has."""


QUEUE_ITEM = Policy("requeue", "with_verdict", retries=True)
BATCH_RECORD = Policy("wait", "at_once")
DISPATCH_CHILD = Policy("wait", "at_once", is_wary=True, may_dispatch=False)
SINGLE_RUN = Policy("fail", "at_once")
"""A script by itself: a scheduled script or a producer."""
MANUAL_RUN = Policy("fail", "at_once", input_is_item=True)
DRY_RUN = Policy("fail", "with_verdict", input_is_item=True)
"""Its writes are held back for a verdict that is never saved."""
