"""A first guess, from a script's text, at which stored keys it writes.

The guess only decides which keys are locked until the script has been seen at work. A wrong one costs a short
wait or a reported conflict, and never an update.
"""

import re
import sys

_LITERAL = r"""\s*(?:["']([^"'\\]*)["']\s*(?=[,)]))?"""
_ARGUMENTS = rf"\({_LITERAL}(?:,{_LITERAL})?"
_WRITE = re.compile(rf"(?<!http\.)\b(?:put|delete|clear){_ARGUMENTS}")
_JAVASCRIPT_IMPORT = re.compile(r"""\b(?:require|import)\(\s*["'`][./]""")
_PYTHON_IMPORT = re.compile(r"^\s*(?:from|import)\s+(\w+)", re.MULTILINE)


class SourceHints:
    def __init__(self, text: str) -> None:
        imported = set(_PYTHON_IMPORT.findall(text)) - sys.stdlib_module_names
        has_other_code = bool(imported or _JAVASCRIPT_IMPORT.search(text))
        # An empty name stands for one that is computed.
        self._writes: set[tuple[str, str]] = {*_WRITE.findall(text), *([("", "")] if has_other_code else [])}

    def may_write(self, collection: str, key: str | None) -> bool:
        """With None, whether it may write any key of the collection."""
        return any(
            name in ("", collection) and (key is None or written in ("", key))
            for name, written in self._writes
        )

    def names_in_a_write(self, collection: str, key: str | None) -> bool:
        return (collection, key) in self._writes
