"""Describing what a JavaScript script has thrown."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from guida_cli.errors import GuidaError
from guida_cli.scripting.errors import ScriptError, SetupError, Source, message_of

_FRAME = re.compile(r"^\s+at (?:.*? \(|async )?((?:file://)?/.+?):(\d+):\d+\)?$", re.MULTILINE)
_SYNTAX_PLACE = re.compile(r"(/.+):(\d+)\n")
_FOLDER = str(Path(__file__).parent)
_MISSING_MODULE = ("MODULE_NOT_FOUND", "ERR_MODULE_NOT_FOUND")


def error_of(thrown: dict[str, Any], source: Source, cause: Exception | None = None) -> ScriptError:
    stack = thrown["stack"]
    places = [(path_of(file), int(line)) for file, line in _FRAME.findall(stack)]
    what = message_of(cause) if cause else thrown["text"]
    if unparsed := _SYNTAX_PLACE.match(stack):
        places.insert(0, (unparsed[1], int(unparsed[2])))
    if thrown.get("code") in _MISSING_MODULE or (unparsed and what.startswith("SyntaxError")):
        what = what.partition("\n")[0]
        cause = SetupError(what)
    own_lines = (line for line in stack.splitlines() if _FOLDER not in line and "node:" not in line)
    trace = "" if isinstance(cause, GuidaError) else "\n".join(own_lines)
    return ScriptError(f"{source.locate(places)}: {what}", trace, cause)


def path_of(file: str) -> str:
    """An ES module goes by its URL."""
    return unquote(file.removeprefix("file://")) if file.startswith("file://") else file
