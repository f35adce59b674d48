"""What a queue may be called."""

from guida_cli.errors import UsageError
from guida_cli.masking import excerpt

DEAD_PREFIX = "dead_"
_LONGEST = 200


def check_name(name: str, kind: str) -> str:
    if not (isinstance(name, str) and 0 < len(name) <= _LONGEST and name.isprintable()):
        raise UsageError(f"a {kind} name is 1 to {_LONGEST} printable characters, not {excerpt(name)}")
    return name


def check_queue_name(name: str) -> str:
    if check_name(name, "queue").startswith(DEAD_PREFIX):
        raise UsageError(f'"{name}" cannot be a queue: names that start with {DEAD_PREFIX} are dead letters')
    return name
