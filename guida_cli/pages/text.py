"""What a reader would copy from an element.

Each kind of tab gives an element's text with a mark wherever its structure matters. `readable` does the rest.
"""

import re
from functools import lru_cache

BLOCK, BREAK, CELL, CELL_END, PRE, PRE_END = "\x01\x02\x03\x04\x05\x06"

_BLOCKS = """address article aside blockquote body caption center dd details dialog dir div dl dt fieldset figcaption
figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr html legend li main menu nav ol optgroup option p search section
summary table tbody tfoot thead tr ul"""
PREFORMATTED = ("pre", "listing", "textarea")
MARKS = {
    **dict.fromkeys(_BLOCKS.split(), (BLOCK, BLOCK)),
    **dict.fromkeys(PREFORMATTED, (PRE, PRE_END)),
    **dict.fromkeys(("td", "th"), (CELL, CELL_END)),
    "br": (BREAK, ""),
}
"""What stands before and after an element's content, by its tag."""
UNREAD = ("script", "style", "template", "noscript", "iframe", "noembed", "noframes", "head")
"""Left out inside a match, as is any element with a `hidden` attribute."""
SOURCES = ("script", "style", "noscript", "xmp", "plaintext")
"""A match with such a tag gives its source."""

# What JavaScript's trim() takes off, which is not quite what str.strip() does.
SPACES = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)
RESERVED = re.compile("[\x01-\x06\x0e-\x10]")
"""Control characters that would be taken for marks, and are dropped from a page's text."""

_PROTECT = bytes.maketrans(b" \n\t", b"\x0e\x0f\x10")
_PRE_EDGE = re.compile(rb"([\x05\x06])")
_GAP = re.compile(rb"([\x01-\x04][ \x01-\x04]*)")
_CELL_PADDING = re.compile(rb"(?<=\x03)[\x01\x02]+|[\x01\x02]+(?=\x04)")
_ANY_SPACE = re.compile(f"[{SPACES}\x01-\x06]+")
_EDGE_SPACES = SPACES.replace("\t", "")


def readable(marked: str) -> str:
    if marked.isprintable() and "  " not in marked:
        return marked.strip(" ")
    text = marked.encode("utf-8", "surrogatepass")
    if has_pre := b"\x05" in text:
        text = _protected(text)
    # Bytes split at ASCII white space alone, as CSS collapses it.
    pieces = _GAP.split(b" ".join(text.split()))
    pieces[1::2] = map(_separator, pieces[1::2])
    text = b"".join(pieces).replace(b" \n", b"\n").replace(b" \t", b"\t")
    trimmed = text.decode("utf-8", "surrogatepass").strip(_EDGE_SPACES)
    return trimmed.replace("\x0e", " ").replace("\x0f", "\n").replace("\x10", "\t") if has_pre else trimmed


def normalised(marked: str) -> str:
    """The text on one line, as selectors and waits compare it."""
    return _ANY_SPACE.sub(" ", marked).strip(" ")


def _protected(text: bytes) -> bytes:
    """Hides the white space inside `pre` from collapsing, but for blank lines at its edges."""
    parts, depth, inside = [], 0, b""
    for part in _PRE_EDGE.split(text):
        if part == b"\x05":
            depth += 1
        elif part == b"\x06" and (depth := depth - 1) == 0:
            parts += [b"\x01", inside.replace(b"\r", b"").lstrip(b"\n").rstrip().translate(_PROTECT), b"\x01"]
            inside = b""
        elif depth and part != b"\x06":
            inside += part
        elif not depth:
            parts.append(part)
    return b"".join(parts)


@lru_cache(maxsize=4096)
def _separator(gap: bytes) -> bytes:
    """The line breaks and tabs for a run of marks. Blocks at the edges of a cell break no line."""
    separator = b""
    for mark in _CELL_PADDING.sub(b"", gap.replace(b" ", b"")).replace(b"\x04\x03", b"\t"):
        if mark == 9:
            separator += b"\t"
        elif mark == 2 or (mark == 1 and not separator.endswith(b"\n")):
            separator += b"\n"
    return separator
