"""What has passed between guida and an execution in a shared process, so that it can go on in another.

There the script runs from the top. Each call that it repeats gets the answer that it got before, in the same order, and
is not made again. The clock and chance give their earlier values too. So the script comes to where it was.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from guida_cli.formats.jsontext import dumps

_MOST_CALLS = 2000
_MOST_BYTES = 8 * 2**20

Observation = tuple[str, Any]
"""A source, such as the clock, and a value that the script has read from it. See observed.js."""


class _Call(Struct, gc=False):
    name: str
    arguments: list[Any]


class SentAnswer(Struct, gc=False):
    line: bytes
    is_awaited: bool
    """Whether the process is blocked until it comes."""


class Transcript:
    calls = 0
    is_exact = True
    """Whether a replay is sure to take the same course. It is not once the script has used a module's state, say."""
    unplayed = 0
    """How many of the last entries the current process has yet to come to."""
    _bytes = 0

    def __init__(self) -> None:
        self.observed: list[Observation] = []
        self._entries: list[_Call | SentAnswer] = []

    @property
    def is_full(self) -> bool:
        return self.calls >= _MOST_CALLS or self._bytes >= _MOST_BYTES

    def add_call(self, name: str, arguments: list[Any], observed: list[Observation] | None) -> None:
        """`observed` is what the script has read since its last call."""
        self.calls += 1
        self._entries.append(_Call(name, arguments.copy()))
        if observed:
            self.observed += observed

    def add_answer(self, answer: SentAnswer) -> None:
        """One that comes during a replay waits for its turn."""
        self._bytes += len(answer.line)
        self._entries.append(answer)
        if self.unplayed:
            self.unplayed += 1

    def rewind(self) -> None:
        self.unplayed = len(self._entries)

    def replay_call(self, name: str, arguments: list[Any]) -> bool:
        """Whether this is the call that was made at this point.

        A line of the log may differ, as it changes nothing. So may an error's `stack`, which has guida's own frames.
        """
        expected = self._entries[-self.unplayed]
        assert isinstance(expected, _Call)
        self.unplayed -= 1
        if name != expected.name:
            return False
        return arguments == expected.arguments or name == "log" or (self.is_exact and _has_stack(arguments))

    def replay_answers(self) -> Iterator[SentAnswer]:
        """Those that came before the next call."""
        while self.unplayed and isinstance(answer := self._entries[-self.unplayed], SentAnswer):
            self.unplayed -= 1
            yield answer


def _has_stack(arguments: list[Any]) -> bool:
    return "\\n    at " in dumps(arguments)
