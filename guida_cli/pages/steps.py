"""The calls that an execution has made on its pages, which are kept with its snapshot if it fails."""

import time
from collections import deque
from typing import Any

from msgspec import Struct

from guida_cli import masking
from guida_cli.formats.jsontext import dumps
from guida_cli.rules.text import storable
from guida_cli.rules.times import iso

_MOST_KEPT = 200
_LONGEST_ARGUMENTS = 1000


class RecordedStep(Struct):
    call: str
    arguments: Any
    began: float
    url: str = ""
    """That of the page when the call had ended."""
    ended: float | None = None


class Steps:
    def __init__(self) -> None:
        self.passwords: set[str] = set()
        """What it has typed into password fields, whether or not those are known as secrets."""
        self._latest: deque[RecordedStep] = deque(maxlen=_MOST_KEPT)

    def begin(self, call: str, arguments: Any, url: str) -> RecordedStep:
        self._latest.append(step := RecordedStep(call, arguments, time.time(), url))
        return step

    def clear(self) -> None:
        if self._latest:
            self._latest.clear()
            self.passwords.clear()

    def as_json(self) -> str | None:
        """A list of `operations.work.tasks.PageStep`, with secrets masked."""
        kept = [
            {
                "call": step.call,
                "arguments": self._masked(step.arguments),
                "at": iso(step.began),
                "seconds": round((step.ended or time.time()) - step.began, 3),
                "url": masking.mask(step.url),
            }
            for step in self._latest
        ]
        return storable(dumps(kept)) if kept else None

    def _masked(self, arguments: Any) -> str:
        return masking.mask(", ".join(dumps(self._plain(one)) for one in arguments))[:_LONGEST_ARGUMENTS]

    def _plain(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): self._plain(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self._plain(inner) for inner in value]
        if str(value) in self.passwords:
            return masking.MASK
        return value if isinstance(value, int | float | None) else masking.mask(str(value))
