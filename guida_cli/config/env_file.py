"""The workspace's `.env`: variables for where the environment lacks them, as it does under cron."""

import io
import os
from pathlib import Path

from msgspec import Struct

FILE_NAME = ".env"

_exported: set[str] = set()


class EnvFile(Struct, frozen=True):
    values: dict[str, str] = {}
    problem: str | None = None
    """It stops no command, since the file may be meant for another program."""


def read(root: Path) -> EnvFile:
    path = root / FILE_NAME
    if not path.is_file():
        return EnvFile()
    from dotenv import dotenv_values
    from dotenv.parser import parse_stream

    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        return EnvFile(problem=f"{FILE_NAME} is not UTF-8 text; save it as UTF-8")
    except OSError as error:
        return EnvFile(problem=f"cannot read {FILE_NAME}: {error.strerror}")
    good, problem = "", None
    for entry in parse_stream(io.StringIO(text)):
        source, line = entry.original
        if entry.error or "\0" in source or (entry.key and (entry.value is None or "=" in entry.key)):
            line += source[: -len(source.lstrip())].count("\n")
            problem = problem or f"{FILE_NAME}, line {line}: write NAME=value, and close any quote"
        else:
            good += source
    return EnvFile(
        {name: value or "" for name, value in dotenv_values(stream=io.StringIO(good)).items()}, problem
    )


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
