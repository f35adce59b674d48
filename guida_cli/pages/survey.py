"""What a crawl reads of every page, beside its records: its links, what it tells robots, and its outline."""

import re
from typing import NamedTuple

from guida_cli.network.messages import Answer
from guida_cli.pages import reading, text
from guida_cli.pages.queries import ALL_LINKS, FOLLOWED_LINKS, Field, Query, Queryable, Target
from guida_cli.pages.selectors import parse
from guida_cli.rules.crawls.actions import Mark, signs_out
from guida_cli.rules.crawls.anchors import Anchor, marks_of

_ROOT = Target.of(":root")
_BESIDE_PLAIN_LINKS = Target.of(
    "area[href], link[rel~=next i][href], link[rel~=canonical i][href], frame[src], iframe[src], "
    "meta[name=robots i][content], meta[name=guida i][content]"
)
_ASKS = (
    "[onclick*=confirm i], [class~=confirm i], [data-confirm], [data-turbo-confirm], [data-confirm-message], "
    "[data-confirm-text], [data-confirmation], [data-modal-confirm], [data-request-confirm], [data-ajax-confirm], "
    "[class~=js-confirm i], [class~=js-modal-confirm i], [class~=confirm-delete i], [class~=confirm-link i], "
    "[hx-confirm], [data-hx-confirm], [data-toggle=confirmation], [data-bs-toggle=confirmation]"
)
_SENDS = ", ".join(
    [
        f"[{name}]:not([{name}=get i])"
        for name in ("data-method", "data-turbo-method", "data-ajax-method", "up-method")
    ]
    + [
        f"[{prefix}-{method}]"
        for prefix in ("hx", "data-hx")
        for method in ("post", "put", "patch", "delete")
    ]
)
_MARKED = f"a[href]:is({_ASKS}, {_SENDS})"
_UNMARKED = Target.of(f"a[href]:not({_ASKS}, {_SENDS})")
_OF_AN_ANCHOR = [
    Field("links"),
    Field("attribute", "class"),
    Field("attribute", "class", parse("[class]")),
    *(Field("attribute", name) for name in ("rel", "data-remote", "aria-label", "title")),
    Field("attribute", "alt", parse("img")),
    Field("raw"),
]
_TARGETS = ("action", "formaction", "data-url", "hx-post")
_SENDERS = Target.of(", ".join(f"[{name}]" for name in _TARGETS))
_BUTTONS = Target.of("form button, form input[type=submit i]")
_OUTLINE = Target.of("title:not(svg title), h1, input[type=password i]")
_MAIN, _BODY = Target.of("main, [role=main]"), Target.of("body")
_FRAME = ":is(nav, header, footer, aside)"
_MEDIA = ":is(img, svg, video, audio, canvas, iframe, frame, embed, object, input)"
_MOST_HEADINGS = 4
_DIRECTIVES = re.compile(r"(?:^|[,\s])(?<!: )(noindex|nofollow|none)(?=$|[,\s])")


class Links(NamedTuple):
    followed: list[str]
    unfollowed: list[str]
    """Those marked nofollow."""
    marks: dict[str, Mark]
    """For those whose element shows that they act, or that they only read."""
    noindex: bool
    canonical: str | None


class Outline(NamedTuple):
    headings: list[str]
    """The title, and the first h1s."""
    passwords: int


async def links_to_follow(tab: Queryable, robots_header: str, is_signed_in: bool, is_a_file: bool) -> Links:
    """The pages that the open one links to or frames. `is_a_file` says that the server has read it from one."""
    fields = [Field("links", among=among) for among in (ALL_LINKS, FOLLOWED_LINKS, _MARKED)]
    [[linked, followed, marked]] = await tab.query(Query(_ROOT, fields, True))
    fields = [
        Field("url", "href"),
        Field("url", "src"),
        Field("attribute", "content"),
        Field("attribute", "rel"),
    ]
    others, canonical, directives = [], None, _directives(robots_header)
    for href, src, content, rel in await tab.query(Query(_BESIDE_PLAIN_LINKS, fields)):
        if "canonical" in (rel or "").lower():
            canonical = canonical or href
        elif href or src:
            others.append(href or src)
        else:
            directives |= _directives(content or "")
    marks = marks_of(await _anchors(tab), is_on_a_file=is_a_file) if is_signed_in else {}
    marks |= await _marks(tab) if marked else {}
    found = reading.pages_among([*linked, *others])
    noindex = bool(directives & {"noindex", "none"})
    if directives & {"nofollow", "none"}:
        return Links([], found, marks, noindex, canonical)
    if len(followed) == len(linked):
        return Links(found, [], marks, noindex, canonical)
    followed = reading.pages_among([*followed, *others])
    return Links(followed, sorted(set(found) - set(followed)), marks, noindex, canonical)


async def outline(tab: Queryable) -> Outline:
    rows = await tab.query(Query(_OUTLINE, [Field("attribute", "type"), Field("text")]))
    headings = [text.readable(words) for kind, words in rows if not kind]
    return Outline(headings[:_MOST_HEADINGS], len(rows) - len(headings))


async def main_text(tab: Queryable) -> str:
    """That of the body, if the page marks no part with text as its main one."""
    return (
        await reading.first(tab, _MAIN, Field("text")) or await reading.first(tab, _BODY, Field("text")) or ""
    )


async def is_empty(tab: Queryable) -> bool:
    """Whether it shows nothing at all, or only the site's menus around a main part with nothing in it."""
    if (main := await reading.first(tab, _MAIN, Field("text"))) or await has(
        tab, f"{_MEDIA}:not({_FRAME} *)"
    ):
        return False
    body = await reading.first(tab, _BODY, Field("text"))
    menus = (
        []
        if main is None
        else await reading.every(tab, Target.of(f"{_FRAME}:not({_FRAME} *)"), Field("text"))
    )
    return len("".join((body or "").split())) <= len("".join("".join(menus).split()))


async def has_sign_out_button(tab: Queryable) -> bool:
    """Many sites sign out by a form or a script, and not by a link."""
    targets = await tab.query(Query(_SENDERS, [Field("attribute", name) for name in _TARGETS]))
    labels = await tab.query(Query(_BUTTONS, [Field("raw"), Field("attribute", "value")]))
    return any(signs_out(" ".join(one.split())) for row in [*targets, *labels] for one in row if one)


async def has(tab: Queryable, selector: str) -> bool:
    return bool(await tab.query(Query(Target.of(selector), [], True)))


def is_from_a_file(answer: Answer | None) -> bool:
    """Whether the server seems to have read it from disk. It then sends the file's date, as few programs do."""
    return bool(answer and answer.header("last-modified") and not answer.header("set-cookie"))


def says_noindex(robots_header: str) -> bool:
    return bool(_directives(robots_header) & {"noindex", "none"})


def _directives(rules: str) -> set[str]:
    """The `none` of `max-image-preview: none` is a value, and `otherbot: noindex` is meant for another."""
    return set(_DIRECTIVES.findall(rules.lower()))


async def _marks(tab: Queryable) -> dict[str, Mark]:
    """A link with a method often has the URL of a page, as `/posts/7`. An ordinary link to that stays unmarked."""
    choices = (f"a[href]:is({_SENDS})", f"a[href]:not({_SENDS})", f"a[href]:is({_ASKS}):not({_SENDS})")
    [found] = await tab.query(Query(_ROOT, [Field("links", among=among) for among in choices], True))
    sending, others, asking = (set(reading.pages_among(urls)) for urls in found)
    marks: dict[str, Mark] = dict.fromkeys(sorted(sending - others), "method")
    marks.update(dict.fromkeys(sorted(asking), "confirm"))
    return marks


async def _anchors(tab: Queryable) -> list[Anchor]:
    """Those that `_marks` does not judge."""
    found = []
    for urls, own_class, icon_class, rel, remote, *names in await tab.query(Query(_UNMARKED, _OF_AN_ANCHOR)):
        names = [" ".join(name.split()) for name in names if name and not name.isspace()]
        classes, is_next = f"{own_class or ''} {icon_class or ''}", "next" in (rel or "").lower().split()
        found += [Anchor(url, names, classes, is_next, remote == "true") for url in reading.pages_among(urls)]
    return found
