"""What a fetched page's JavaScript could depend on: which scripts it has, and the names that they could look for."""

import re
from hashlib import blake2b

from msgspec import Struct

from guida_cli.pages.plain.document import Document
from guida_cli.pages.queries import Field, Query, Target

_SCRIPTS = Query(
    Target.of("script:not([type*=json i], [type*=template i]), iframe, frame, [onload], [onerror]"),
    [Field("url", "src"), Field("attribute", "onload"), Field("attribute", "onerror"), Field("raw")],
)
_TEXTS = re.compile(r""""(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'""")
_NAME = re.compile(r"(?<![\w$])[A-Za-z_$][A-Za-z_$]*")
_CLASSES = re.compile(rb"""class=(?:"([^"]*+)|'?([^'>]*+))""")
_ATTRIBUTES = re.compile(rb" ((?:data|hx|ng|v|x)-[a-z_-]++)")
_CUSTOM_TAGS = re.compile(rb"<([a-z]++-[a-z-]*+)")
_OF_ONE_PAGE = re.compile(rb"\S*\d\S*|\b(?:tag|category|author|postid|page)-\S+")
_MOST_NAMES = 2000


class Fingerprint(Struct, frozen=True):
    scripts: str
    """A hash that leaves out the data in them. Empty if there are none."""
    markup: set[str]


def of(document: Document) -> Fingerprint:
    if document.kind not in ("html", "xml") or not (scripts := document.query(_SCRIPTS)):
        return Fingerprint("", set())
    signs = set()
    for address, *sources in scripts:
        path, _, query = (address or "").partition("?")
        signs |= {
            path,
            re.sub(r"=[^&]*", "", query),
            *_NAME.findall(_TEXTS.sub(" ", " ".join(filter(None, sources)))),
        }
    signs -= {"true", "false", "null"}
    source = document.searchable
    classes = _OF_ONE_PAGE.sub(b"", b" ".join(map(b"".join, set(_CLASSES.findall(source))))).split()
    # Highlighters give each kind of token a class of a letter or two.
    names = {
        *(b"." + name for name in classes if len(name) > 2),
        *_ATTRIBUTES.findall(source),
        *_CUSTOM_TAGS.findall(source),
    }
    return Fingerprint(
        blake2b("\n".join(sorted(signs)).encode(errors="replace"), digest_size=6).hexdigest(),
        {name[:60].decode(errors="replace") for name in sorted(names)[:_MOST_NAMES]},
    )
