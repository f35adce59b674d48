"""The kinds of argument that several namespaces take."""

from typing import Annotated, Any

from msgspec import Meta

from guida_cli.config.durations import MAX_SECONDS
from guida_cli.errors import UsageError
from guida_cli.masking import excerpt

Count = Annotated[int, Meta(ge=0)]
Key = str | int | float
Pattern = Annotated[Any, Meta(title="pattern")]
"""Text, or a regular expression of the script's language."""


def seconds(milliseconds: float) -> float:
    if not (isinstance(milliseconds, int | float) and 0 <= milliseconds <= MAX_SECONDS * 1000):
        raise UsageError(f"expected milliseconds, from 0 to 100 years, not {excerpt(milliseconds)}")
    return milliseconds / 1000
