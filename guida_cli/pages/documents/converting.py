"""Converts each document in a process of its own, so that a hostile or huge one fails alone."""

import asyncio
import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from guida_cli.errors import PermanentError
from guida_cli.guarded_process import GuardedProcess

MOST_SECONDS = 30
"""Of the processor."""
MOST_BYTES = 2 << 30

# Isolated, so that no module in the workspace can stand in for one of the library's.
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from guida_cli.pages.documents.converter_main import main; main()"
)
_LIBRARY = str(Path(__file__).parents[3])


class DocumentSource(NamedTuple):
    url: str
    type: str
    content_type: str | None
    body: bytes
    keeps_targets: bool = True


class Converted(NamedTuple):
    title: str | None
    markdown: str
    links: Sequence[str]
    scanned_pages: Sequence[int] = ()
    """Those that would need OCR."""


class UnreadableDocument(PermanentError):
    """It is broken, locked, or past a limit."""


async def convert(source: DocumentSource) -> Converted:
    """Raises UnreadableDocument, with the cause alone."""
    child = GuardedProcess(
        [sys.executable, "-I", "-c", _START, _LIBRARY],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    try:
        written, complaints = await asyncio.to_thread(child.process.communicate, pickle.dumps(source))
    finally:
        status = child.kill()
    if status == -signal.SIGXCPU:
        raise UnreadableDocument(f"it takes more than {MOST_SECONDS} s to convert")
    if b"memory allocation" in complaints:
        raise UnreadableDocument(f"it needs more than {MOST_BYTES >> 30} GiB of memory")
    if status:
        last_line = complaints.decode(errors="replace").strip().rpartition("\n")[2]
        raise UnreadableDocument(f"its converter crashed ({last_line[:200] or status})")
    outcome: Converted | str = pickle.loads(written)
    if isinstance(outcome, str):
        raise UnreadableDocument(outcome[:300])
    return outcome
