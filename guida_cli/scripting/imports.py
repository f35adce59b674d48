"""The files that scripts load from the workspace, for a process that applies their edits."""

import re
import sys
from contextlib import suppress
from functools import lru_cache
from importlib import invalidate_caches
from importlib.util import cache_from_source
from pathlib import Path

from guida_cli.scripting.errors import Source

_LOADED_IN_JAVASCRIPT = re.compile(
    r"""(?:\brequire\s*\(|\bimport\s*\(?|\bfrom)\s*["'`](\.{1,2}/[^"'`\n\0]+)"""
)
_ENDINGS = ("", ".js", ".json", "/index.js")


def files_of(script: Path) -> set[Path]:
    """The script, and for JavaScript each file that it may load by a relative path, whether or not that exists."""
    found = [script]
    for file in found:
        with suppress(OSError):
            if file.suffix.lower() in (".js", ".mjs", ".cjs"):
                found += _named_in(file, file.stat().st_ctime_ns).difference(found)
    return set(found)


def own_modules(root: Path) -> dict[str, Path]:
    """The Python modules of the workspace that this process has imported."""
    files = (
        (name, getattr(module, "__dict__", {}).get("__file__")) for name, module in list(sys.modules.items())
    )
    return {name: Path(file) for name, file in files if file and ":" not in name and _is_own(root, file)}


def forget_modules(root: Path) -> None:
    """Has the next import read them again. Scripts that are running keep the ones they have."""
    for name, file in own_modules(root).items():
        del sys.modules[name]
        # Python would trust its cache after an edit of the same length within one second.
        with suppress(OSError):
            Path(cache_from_source(str(file))).unlink()
    invalidate_caches()


@lru_cache(maxsize=1024)
def _named_in(file: Path, version: int) -> frozenset[Path]:
    names = _LOADED_IN_JAVASCRIPT.findall(file.read_text(errors="replace"))
    return frozenset((file.parent / (name + ending)).resolve() for name in names for ending in _ENDINGS)


@lru_cache(maxsize=8192)
def _is_own(root: Path, file: str) -> bool:
    # The workspace may hold the virtual environment, or Python itself.
    is_python_s = any(
        Path(file).is_relative_to(one) and Path(one) != root for one in (sys.prefix, sys.base_prefix)
    )
    return file.endswith(".py") and Source(root, root).owns(file) and not is_python_s
