"""guida works through long lists reliably. Python scripts import `G`, the type of their `g`, from here."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from guida_cli.scripting.api.root import G

__all__ = ["G"]


def __getattr__(name: str) -> object:
    # Imported only when asked for, since every command imports this package.
    if name != "G":
        raise AttributeError(name)
    from guida_cli.scripting.api.root import G

    return G
