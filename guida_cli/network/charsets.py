"""Turning an answer's bytes into text, with the encoding that a browser would choose."""

import codecs
import re
from functools import lru_cache

_CHARSET = re.compile(r""";\s*charset\s*=\s*["']?([\w:.-]+)""", re.IGNORECASE)
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]*\sencoding\s*=\s*["']([\w:.-]+)""")
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}
# Where Python's codec of the same name is missing, or knows fewer characters.
_PYTHON_NAMES = {
    "shift_jis": "cp932",
    "euc-kr": "cp949",
    "big5": "big5hkscs",
    "windows-874": "cp874",
    "x-mac-cyrillic": "mac_cyrillic",
    "iso-8859-8-i": "iso8859_8",
}


def declared(content_type: str | None, body: bytes = b"") -> str | None:
    """The encoding that a byte order mark, the header or an XML declaration names, if browsers know it."""
    for mark, name in _BYTE_ORDER_MARKS.items():
        if body.startswith(mark):
            return name
    if named := _in_header(content_type or ""):
        return named
    label = found[1].decode().lower() if (found := _XML_DECLARATION.match(body)) else ""
    return label if label and not label.startswith("utf-16") and _is_known(label) else None


def decoded(content_type: str | None, body: bytes) -> tuple[str, str]:
    """Returns the encoding and the text."""
    encoding = declared(content_type, body) or _guessed(content_type, body)
    return encoding, decode(body, encoding).removeprefix("\ufeff")


def decode(body: bytes, encoding: str) -> str:
    is_special = encoding != "utf-8" and _is_known(encoding)
    return body.decode(f"whatwg-{encoding}" if is_special else "utf-8", "replace")


def python_name(encoding: str) -> str:
    """The codec that writes text in one of the web's encodings."""
    try:
        return codecs.lookup(_PYTHON_NAMES.get(encoding.lower(), encoding)).name
    except LookupError:
        return "utf-8"


def _guessed(content_type: str | None, body: bytes) -> str:
    is_html = "html" in (content_type or "html").lower()
    if not is_html and body.decode(errors="ignore").encode() == body:
        return "utf-8"
    import turbohtml.detect

    if is_html:
        return (turbohtml.parse(body, detect_encoding=True, positions=False).encoding or "utf-8").lower()
    return (turbohtml.detect.detect(body).encoding or "utf-8").lower()


@lru_cache(maxsize=64)
def _in_header(content_type: str) -> str | None:
    label = found[1].lower() if (found := _CHARSET.search(content_type)) else ""
    return label if label == "utf-8" or (label and _is_known(label)) else None


def _is_known(label: str) -> bool:
    import turbohtml.detect  # noqa: F401  It registers the codecs.

    try:
        return bool(codecs.lookup(f"whatwg-{label}"))
    except LookupError:
        return False
