"""Grouping errors by their cause."""

import re

# A place in a script and an HTTP status tell causes apart. Other numbers, and URLs, only tell items apart.
_DETAIL = re.compile(
    r"(?P<kept>\.(?:py|[cm]?js):\d+|\b(?:HTTP|status|answered)\W{1,2}[1-5]\d\d\b)"
    r"|(?P<url>\b(?:https?|file|ftp)://\S*[^\s:,.)])"
    r"|(?P<id>[\w.+-]{1,64}@[\w.-]+|\b[\w-]{0,64}\d[\w-]*(?:\.\d+)*)",
    re.IGNORECASE,
)


def cause_of(error: str) -> str:
    first_line = error.partition("\n")[0][:300]
    return _DETAIL.sub(lambda found: found["kept"] or ("<url>" if found["url"] else "…"), first_line)
