"""Grouping errors by their cause."""

import re
from collections import Counter
from collections.abc import Sequence

# A place in a script and an HTTP status tell causes apart. Other numbers, and URLs, only tell items apart.
_DETAIL = re.compile(
    r"(?P<kept>\.(?:py|[cm]?js):\d+|\b(?:HTTP|status|answered)\W{1,2}[1-5]\d\d\b)"
    r"|(?P<url>\b(?:https?|file|ftp)://\S*[^\s:,.)])"
    r"|(?P<id>[\w.+-]{1,64}@[\w.-]+|\b[\w-]{0,64}\d[\w-]*(?:\.\d+)*)",
    re.IGNORECASE,
)
STREAK = "failures in a row had one cause"
GAVE_UP = "gave up waiting"


def cause_of(error: str) -> str:
    return _DETAIL.sub(lambda found: found["kept"] or ("<url>" if found["url"] else "…"), _first_line(error))


def commonest(errors: Sequence[str]) -> str | None:
    """An example of the commonest cause."""
    causes = list(map(cause_of, errors))
    return next(
        (on_one_line(errors[causes.index(cause)]) for cause, _ in Counter(causes).most_common(1)), None
    )


class FailureStreak:
    """Notices when all work fails alike, as it does once a key has expired."""

    def __init__(self, limit: int) -> None:
        self.length = 0
        self._limit = limit
        self._cause = ""

    def note_failure(self, error: str) -> str | None:
        """Returns why to stop, if it is time to."""
        if not self._limit:
            return None
        cause = cause_of(error)
        self._cause, self.length = cause, self.length + 1 if cause == self._cause else 1
        if self.length < self._limit:
            return None
        self.length = 0
        return f"{self._limit:,} {STREAK}: {on_one_line(error)}"


def on_one_line(error: str) -> str:
    """Its beginning. An error may quote an answer of several lines, whose first is only `{`."""
    return re.sub(r"\s*\n\s*", " ", error[:3000]).strip()[:500]


def _first_line(error: str) -> str:
    """With what follows, if it only leads up to that."""
    line = error.partition("\n")[0]
    return (on_one_line(error) if line.rstrip().endswith(("{", "[", ":")) else line)[:300]
