"""The one place where secrets are known and masked. Mask a text before you cut it, store it or show it.

The secrets are the process's, since a script may keep one from item to item. Users' data is never masked: items,
records and results are stored as given. What a script returns is kept only to be shown, so that is masked.
"""

import re
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import Any
from urllib.parse import unquote, unquote_plus, urlsplit

MASK = "***"

# A shorter value that only looks like a secret, or is a part of one, would garble ordinary words.
_SHORTEST_GUESS = 8
_SHORTEST_BASE64 = 6
_SHORTEST_CUT = 4
_SHORTEST_TOKEN = 12

_SECRET_NAME = (
    r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|apikey|authorization"
    r"|(?<![a-z])(?:key|pass|pwd|pw|auth|pat|dsn|cookie|(?:web)?hook))(?![a-z])"
)
_NAMES_A_SECRET = _SECRET_NAME + r"(?![\w-]*(?:file|path|dir|sock|name|user|type|id)$)"
_LOOKS_RANDOM = r"(?=[A-Za-z]*\d)(?=[A-Z\d]*[a-z])(?=[a-z\d]*[A-Z])[A-Za-z\d]{20}"
_ASSIGNED = _SECRET_NAME + r"""(?:=|: *)["']?(?:(?:bearer|basic|token) +)?([^\s"'&]+)"""
# Credentials that show by their place, whether or not their value is known. Matched in lower case.
_IN_PLACE = (
    r"://[^\s/?#:@]*:([^\s/?#\"<>]+)@",
    r"""authorization["']?: ?["']?(?:bearer|basic) ([\w.~+/=-]{8,})""",
)

_LOWER_CASE = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}
_ESCAPES = {"\n": r"\\{1,4}n", "\r": r"\\{1,4}r", "\t": r"\\{1,4}t", "\b": r"\\{1,4}b", "\f": r"\\{1,4}f"}
_ESCAPES |= {
    " ": r"\+|%2b",
    "\xa0": "&nbsp;",
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    '"': "&quot;",
    "'": "&apos;",
}

Span = tuple[int, int]


class _Form:
    """A secret, or a part of its Base64, under any escaping of its characters."""

    def __init__(self, text: str, *, is_base64: bool = False) -> None:
        self.text = text.translate(_LOWER_CASE)
        self._is_base64 = is_base64

    @cached_property
    def whole(self) -> re.Pattern[str]:
        # Base64 has one more character that holds a few of the secret's bits.
        return re.compile(self._spelled(self.text) + ("[a-z0-9+/_-]?={0,2}" if self._is_base64 else ""))

    def find(self, text: str) -> Iterator[Span]:
        for found in self.whole.finditer(text):
            start = found.start()
            yield start - (self._is_base64 and text[start - 1 : start].isalnum()), found.end()

    def find_cut(self, text: str, end: int) -> Iterator[Span]:
        """Its beginning, in a text that other code has cut short at `end`."""
        for found in self._beginning.finditer(text, max(0, end - 12 * len(self.text)), end):
            rest = text[found.start() : end]
            encoded = re.sub("%.?$", "", rest)
            decoded = (unquote(encoded, errors="ignore"), unquote_plus(encoded, errors="ignore"))
            if self.text.startswith((rest, *(one.translate(_LOWER_CASE) for one in decoded))):
                yield found.start(), end

    @cached_property
    def _beginning(self) -> re.Pattern[str]:
        return re.compile(f"(?={self._spelled(self.text[:_SHORTEST_CUT])})")

    def _spelled(self, text: str) -> str:
        url_safe = {"+": "-", "/": "_"} if self._is_base64 else {}
        return "".join(
            f"(?:{url_safe[one]}|{_spellings(one)})" if one in url_safe else _spellings(one) for one in text
        )


_forms: dict[str, tuple[_Form, ...]] = {}
"""By value. It is replaced and never changed, since any thread may be masking."""
_declared: set[str] = set()


def add(value: str, *, guessed: bool = False) -> None:
    """Masks a value from now on. One that is `guessed` to be a secret is left alone if it is short."""
    global _forms
    if not value.strip() or (guessed and len(value) < _SHORTEST_GUESS):
        return
    if not guessed:
        _declared.add(value)
    if value not in _forms:
        # Output is logged line by line, so each line of a key is a secret too.
        lines = {line.strip() for line in value.splitlines() if len(line.strip()) >= _SHORTEST_GUESS}
        plain = map(_Form, {value.strip(), *lines})
        _forms = {
            **_forms,
            value: (*plain, *(_Form(part, is_base64=True) for part in _in_base64(value.strip()))),
        }


def known() -> int:
    """How many secrets are being masked."""
    return len(_forms)


def add_url(url: str | None, *, guessed: bool = False) -> None:
    """Masks the password of a URL."""
    with suppress(ValueError):
        parts = urlsplit(url or "")
        for password in [parts.password or "", *re.findall("(?:^|&)password=([^&]+)", parts.query)]:
            add(password, guessed=guessed)
            add(unquote(password), guessed=guessed)


def add_secret_url(url: str) -> None:
    """Masks a URL that is a password as a whole, as a webhook's is. Errors often quote only its path, or its token."""
    add(url, guessed=True)
    add_url(url)
    for part in re.split(r"[/?&=@:#]", url):
        if len(part) >= _SHORTEST_TOKEN and "." not in part and not re.fullmatch("[a-z_-]{,24}", part):
            add(part, guessed=True)


def add_environment(environment: Mapping[str, str]) -> None:
    """Masks the variables that look like secrets, by name or by value. Commands and libraries read them unasked."""
    for name, value in environment.items():
        add_url(value, guessed=True)
        if value.startswith(("/", "~/", "./")) and not re.fullmatch("[A-Za-z0-9+/]{24,}=*", value):
            continue
        is_named = name not in ("PWD", "OLDPWD") and re.search(_NAMES_A_SECRET, name.lower())
        if is_named or (re.fullmatch(r"[\w.+=-]+", value) and re.search(_LOOKS_RANDOM, value)):
            add(value, guessed=True)


def add_command(argv: Sequence[str]) -> None:
    """Masks what a command line gives as a secret, as in `--token X`, `PASSWORD=X` or `Authorization: Bearer X`."""
    line = " ".join(argv)
    words = [word.strip("\"'") for word in line.split()]
    values = re.findall(_ASSIGNED, line, re.IGNORECASE)
    for flag, word in pairwise(["", *words]):
        add_url(word, guessed=True)
        if flag in ("-u", "--user", "--proxy-user"):
            values.append(word.partition(":")[2])
        elif flag.startswith("--") and re.search(f"{_SECRET_NAME}$", flag.lower()):
            values.append(word)
    for value in values:
        if not value.startswith(("$", "-")):
            add(value, guessed=True)


def mask(text: str) -> str:
    pieces, position = [], 0
    # Spans may overlap, and replacing one at a time would leave the rest of another showing.
    for start, end in sorted(_spans(text)):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*pieces, text[position:]]) if pieces else text


def mask_all(value: Any) -> Any:
    """Masks each text in JSON-like data."""
    if isinstance(value, dict):
        return {mask_all(key): mask_all(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [mask_all(inner) for inner in value]
    return mask(value) if isinstance(value, str) else value


def mask_command(argv: Sequence[str]) -> list[str]:
    add_command(argv)
    return [mask(argument) for argument in argv]


def excerpt(value: object, longest: int = 80) -> str:
    """The beginning of a value's `repr`, for a message."""
    return mask(repr(value))[:longest]


def pattern_for_page(source: str) -> re.Pattern[str] | None:
    """Matches the secrets that a page may show, in Python and in JavaScript.

    The browser gets it, and may be someone else's. So it has a guessed secret only if the page's source has.
    """
    patterns = [form.whole.pattern for value in list(_declared) for form in _forms.get(value, ())]
    patterns += {re.escape(source[start:end]) for start, end in _known_spans(source.translate(_LOWER_CASE))}
    return re.compile("|".join(patterns), re.IGNORECASE) if patterns else None


def _spans(text: str) -> Iterator[Span]:
    lowered = text.lower() if text.isascii() else text.translate(_LOWER_CASE)
    yield from _known_spans(lowered)
    if "://" in lowered or "authorization" in lowered:
        for pattern in _IN_PLACE:
            yield from (found.span(1) for found in re.finditer(pattern, lowered))
    if _forms and ("…" in lowered or "..." in lowered):
        for cut in re.finditer(r"""["']?(?:…|\.{3,})""", lowered):
            for forms in _forms.values():
                for form in forms:
                    yield from form.find_cut(lowered, cut.start())


def _known_spans(lowered: str) -> Iterator[Span]:
    for forms in _forms.values():
        for form in forms:
            yield from form.find(lowered)


def _in_base64(value: str) -> Iterator[str]:
    """The characters that a value decides in Base64, for each of the three places at which it can start."""
    raw = value.encode(errors="surrogateescape")
    # JavaScript's btoa takes each character for one byte.
    for data in {raw, value.encode("latin-1") if max(value) <= "\xff" else raw}:
        for before in range(3):
            encoded = b64encode(bytes(before) + data).decode()
            part = encoded[(8 * before + 5) // 6 : 8 * (before + len(data)) // 6]
            if len(part) >= _SHORTEST_BASE64:
                yield part
            elif not before:
                yield encoded


def _spellings(character: str) -> str:
    """A pattern, in lower case, for a character as itself or as a URL, a form, JSON, HTML or `repr` escapes it."""
    if character.isascii() and character.isalnum():
        return character
    code, data = ord(character), character.encode(errors="surrogateescape")
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    forms = [
        "".join(f"%(?:25)?{byte:02x}" for byte in data),
        "".join(rf"\\{{1,4}}u{unit}" for unit in units),
        "".join(rf"\\{{1,4}}x{byte:02x}" for byte in data),
        rf"\\x{code:02x}|\\u{code:08x}|&#0*{code};|&#x0*{code:x};",
        *([_ESCAPES[character]] if character in _ESCAPES else []),
        rf"\\{{0,3}}{re.escape(character)}",
    ]
    return f"(?:{'|'.join(forms)})"
