"""Making users' text fit to store, and counting things in words."""

from guida_cli import masking
from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.masking import excerpt

LONGEST_MESSAGE = 8000
LONGEST_GROUP = 300
LONGEST_KEY = 32_000


def storable(text: str) -> str:
    """Escapes NULs and lone surrogates, which databases refuse."""
    if not text.isascii():
        text = text.encode(errors="backslashreplace").decode()
    return text.replace("\0", "\\x00")


def message(text: str) -> str:
    """An error or a log line, with its secrets masked, and cut to a size worth keeping."""
    text = masking.mask(text)
    if len(text) > LONGEST_MESSAGE:
        text = f"{text[:LONGEST_MESSAGE]}… ({len(text) - LONGEST_MESSAGE:,} more characters)"
    return storable(text)


def masked_json(text: str) -> str:
    """JSON text with its secrets masked. It stays JSON."""
    return text if masking.mask(text) == text else dumps(masking.mask_all(loads(text)))


def key_text(value: object, kind: str = "key") -> str:
    """Checks a key or a group, which may be given as text or as a number, and returns it as text."""
    if isinstance(value, str):
        longest = LONGEST_GROUP if kind == "group" else LONGEST_KEY
        if 0 < len(value) <= longest:
            return storable(value)
        raise UsageError(f"a {kind} is 1 to {longest:,} characters long, not {len(value):,}")
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    raise UsageError(f"a {kind} is text or a number, not {excerpt(value)}")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def record_key(value: object) -> str:
    """As `key_text`, for a key that keeps a record from being done twice. Spaces around it do not count."""
    return key_text(value.strip() if isinstance(value, str) else value)
