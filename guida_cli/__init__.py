"""guida works through long lists reliably.

Programs call `connect` to use a workspace. Python scripts import `G`, the type of their `g`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from guida_cli.api import Connection, connect
    from guida_cli.errors import GuidaError, UsageError
    from guida_cli.scripting.api.root import G

__all__ = ["Connection", "G", "GuidaError", "UsageError", "connect"]

_MODULES = {
    "Connection": "api",
    "connect": "api",
    "GuidaError": "errors",
    "UsageError": "errors",
    "G": "scripting.api.root",
}


def __getattr__(name: str) -> object:
    # Imported only when asked for, since every command imports this package.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
