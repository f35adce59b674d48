"""What each call of `g` does. Dry runs and JavaScript's bindings go by these, and not by the calls' names."""

from collections.abc import Callable
from enum import Flag, auto
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Does(Flag):
    NOTHING = 0
    """Nothing outside the execution: it logs, waits or tells the script about itself."""
    READ = auto()
    """Reads the store or a file."""
    READ_PAGE = auto()
    """Opens or reads a page."""
    WRITE = auto()
    """Writes to the store, when the execution's policy says."""
    WRITE_AT_ONCE = auto()
    """Writes to the store at once, whatever the verdict."""
    WRITE_FILE = auto()
    TAKE_ITEM = auto()
    GIVE_VERDICT = auto()
    SEND_REQUEST = auto()
    """Sends an HTTP request, whose method says whether it has an effect."""
    HAVE_EFFECT = auto()
    """May change something outside guida."""
    NEED_BROWSER = auto()
    NEED_PYTHON = auto()


def does(traits: Does) -> Callable[[F], F]:
    """Declares what a call does. Every public method of `g` needs it."""

    def declare(method: F) -> F:
        vars(method)["traits"] = traits
        return method

    return declare
