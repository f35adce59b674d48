"""Tells which of the requests that a page sends by itself would change something, as when it saves a preference.

Many apps read their content by POST, so only a request that shows a sign of writing counts.
"""

import re
from urllib.parse import parse_qsl, urlsplit

from guida_cli.rules.crawls import verbs
from guida_cli.rules.crawls.actions import NAMES_AN_ACTION, is_a_token
from guida_cli.rules.crawls.links import looks_like_a_sign_in
from guida_cli.rules.crawls.verbs import any_of

_WRITES = any_of("save set update create add edit mark store put patch")
_READS = any_of(
    "get query load fetch find list search view show display parse render filter more preview count"
)
_MUTATION = re.compile(r'"query"\s*:\s*"(\s|\\n)*mutation\b')
_PART = re.compile(r'name="([^"]+)"\r\n\r\n([^\r]*)')
_START_OF_A_BODY = 20_000


def may_write(method: str, url: str, body: bytes) -> bool:
    if method != "POST":
        return method in ("PUT", "PATCH", "DELETE")
    if looks_like_a_sign_in(url):
        return False
    parts, text = urlsplit(url), body[:_START_OF_A_BODY].decode(errors="replace")
    fields = [*parse_qsl(parts.query), *(_PART.findall(text) or parse_qsl(text))]
    asked = [
        word for name, value in fields if NAMES_AN_ACTION.fullmatch(name) for word in verbs.words_in(value)
    ]
    named = verbs.words_in(parts.path.rstrip("/").rpartition("/")[2])
    if _MUTATION.search(text) or any(name == "_method" and value.upper() != "GET" for name, value in fields):
        return True
    if any(map(_READS.fullmatch, (asked or named)[:1])):
        return False
    # MediaWiki's `action=options` has no verb, but only what writes needs a token.
    has_a_token = any(is_a_token(name, value) for name, value in fields)
    return (bool(asked) and has_a_token and not any(map(_READS.fullmatch, asked))) or any(
        verbs.CERTAIN.fullmatch(word) or _WRITES.fullmatch(word) for word in (*asked, *named)
    )
