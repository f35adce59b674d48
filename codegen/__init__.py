"""The files that are written from the definition of `g` and from the commands. `python -m codegen` rewrites them."""

from collections.abc import Callable
from pathlib import Path

from codegen import blocking_stub, command_reference, declarations, script_reference

ROOT = Path(__file__).parent.parent
FILES: dict[str, Callable[[], str]] = {
    "guida_cli/operations/starter_files/guida.d.ts": declarations.text,
    "guida_cli/blocking.pyi": blocking_stub.text,
    "docs/reference/script-api.md": script_reference.text,
    "docs/reference/commands.md": command_reference.text,
}
