"""The workspace's `.env`: variables for where the environment lacks them, as it does under cron."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

FILE_NAME = ".env"

_SINGLE_QUOTED = re.compile(r"[^=]*=[ \t]*'((?:\\.|[^'\\])*)'", re.DOTALL)
_OPENING = re.compile(r"\$\{(?P<name>[\w.]+)(?P<operator>:?[-+=?]|(?=}))")
_UNSET = "a ${…} in it names a variable that is not set. To keep such text, put the value in single quotes"

_exported: set[str] = set()


class EnvFile(Struct, frozen=True):
    values: dict[str, str] = {}
    problem: str | None = None
    """It stops no command, since the file may be meant for another program."""


def read(root: Path) -> EnvFile:
    path = root / FILE_NAME
    if not path.is_file():
        return EnvFile()
    from dotenv.parser import parse_stream

    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        return EnvFile(problem=f"{FILE_NAME} is not UTF-8 text; save it as UTF-8")
    except OSError as error:
        return EnvFile(problem=f"cannot read {FILE_NAME}: {error.strerror}")
    values: dict[str, str] = {}
    problems, environment = [], own_environment()
    for entry in parse_stream(io.StringIO(text)):
        source, line = entry.original
        line += source[: -len(source.lstrip())].count("\n")
        place = f"{FILE_NAME}, line {line}"
        if entry.error or "\0" in source or (entry.key and (entry.value is None or "=" in entry.key)):
            problems.append(f"{place}: write NAME=value, and close any quote")
        elif entry.key and (quoted := _SINGLE_QUOTED.match(source)):
            values[entry.key] = quoted[1].replace("\\'", "'")
        elif entry.key:
            values[entry.key], is_whole = _expanded(entry.value or "", values | environment)
            if not is_whole:
                # It names no variable, since that may be a part of a password.
                problems.append(f"{place}: {_UNSET}")
    return EnvFile(values, next(iter(problems), None))


def _expanded(value: str, variables: Mapping[str, str]) -> tuple[str, bool]:
    """Replaces `${NAME}`, `${NAME:-default}` and their kin as a shell does.

    Also returns whether every variable that it needed was set.
    """
    pieces, is_whole, at = [], True, 0
    while at < len(value):
        if (opening := _OPENING.match(value, at)) and (end := _closing_brace(value, at)):
            text, is_set = _substituted(
                opening["name"], opening["operator"], value[opening.end() : end], variables
            )
            is_whole, at = is_whole and is_set, end + 1
        else:
            at += 2 if value.startswith("\\$", at) else 1
            text = value[at - 1]
        pieces.append(text)
    return "".join(pieces), is_whole


def _closing_brace(value: str, start: int) -> int | None:
    depth = 0
    for brace in re.finditer(r"\$\{|}", value[start:]):
        if not (depth := depth + (-1 if brace[0] == "}" else 1)):
            return start + brace.start()
    return None


def _substituted(name: str, operator: str, word: str, variables: Mapping[str, str]) -> tuple[str, bool]:
    # After a colon, an empty variable counts as one that is not set.
    is_set = bool(variables.get(name)) if ":" in operator else name in variables
    if operator.endswith("+"):
        return _expanded(word, variables) if is_set else ("", True)
    if is_set:
        return variables[name], True
    return _expanded(word, variables) if operator.endswith(("-", "=")) else ("", False)


def export(root: Path) -> None:
    """Puts the file's variables in the environment, in place of those of an earlier call. For guida's own processes."""
    values = read(root).values
    for name in _exported - values.keys():
        os.environ.pop(name, None)
        _exported.remove(name)
    _exported.update(values.keys() - os.environ.keys())
    os.environ.update({name: values[name] for name in _exported})


def own_environment() -> dict[str, str]:
    """Without what `export` has added, for a process that reads the file itself."""
    return {name: value for name, value in os.environ.items() if name not in _exported}


def not_set(name: str) -> str:
    return f"the secret {name} is not set; put it in the workspace's {FILE_NAME}, or in guida's environment"
