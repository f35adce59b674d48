"""What has passed between guida and an execution in a shared process, so that it can go on in another.

There the script runs from the top. Each call that it repeats gets the answer that it got before, in the same order, and
is not made again. So the script comes to where it was, and nothing outside notices.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

_MOST_CALLS = 2000
_MOST_BYTES = 8 * 2**20


class _Call(NamedTuple):
    name: str
    arguments: list[Any]


class Answer(NamedTuple):
    line: bytes
    is_awaited: bool
    """Whether the process is blocked until it comes."""


class Transcript:
    def __init__(self) -> None:
        self.calls = 0
        self._entries: list[_Call | Answer] = []
        self._bytes = 0
        self._unplayed = 0
        """How many of the last entries the current process has yet to come to."""

    @property
    def is_replaying(self) -> bool:
        return self._unplayed > 0

    @property
    def is_full(self) -> bool:
        return self.calls >= _MOST_CALLS or self._bytes >= _MOST_BYTES

    def add_call(self, name: str, arguments: list[Any]) -> None:
        self.calls += 1
        self._entries.append(_Call(name, arguments.copy()))

    def add_answer(self, answer: Answer) -> None:
        """One that comes during a replay waits for its turn."""
        self._bytes += len(answer.line)
        self._entries.append(answer)
        self._unplayed += self.is_replaying

    def rewind(self) -> None:
        self._unplayed = len(self._entries)

    def replay_call(self, name: str, arguments: list[Any]) -> bool:
        """Whether this is the call that was made at this point. A line of the log may differ, as it changes nothing."""
        expected = self._entries[-self._unplayed]
        assert isinstance(expected, _Call)
        self._unplayed -= 1
        return name == expected.name and (name == "log" or arguments == expected.arguments)

    def replay_answers(self) -> Iterator[Answer]:
        """Those that came before the next call."""
        while self._unplayed and isinstance(answer := self._entries[-self._unplayed], Answer):
            self._unplayed -= 1
            yield answer
