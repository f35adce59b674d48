"""Copying a bundled workspace into a folder."""

from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from guida_cli.errors import UsageError

FILES = files("guida_cli.operations") / "starter_files"


def write(root: Path, template: Traversable) -> list[str]:
    """Overwrites nothing. Returns the names of the files written."""
    missing = {name: file for name, file in _walk(template) if not (root / name).exists()}
    try:
        for name, file in missing.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(file.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot write {error.filename}: {error.strerror}") from None
    return list(missing)


def _walk(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, Traversable]]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_file():
            yield prefix + entry.name, entry
        elif entry.name != "__pycache__":
            yield from _walk(entry, f"{prefix}{entry.name}/")
