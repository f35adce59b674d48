"""What a crawl reads of every page, beside its records: its links, what it tells robots, and its outline."""

import re
from typing import NamedTuple

from guida_cli.pages import reading, text
from guida_cli.pages.queries import ALL_LINKS, FOLLOWED_LINKS, Field, Query, Queryable, Target
from guida_cli.rules.crawls import actions
from guida_cli.rules.crawls.actions import Action

_ROOT = Target.of(":root")
_BESIDE_PLAIN_LINKS = Target.of(
    "area[href], link[rel~=next i][href], link[rel~=canonical i][href], frame[src], iframe[src], "
    "meta[name=robots i][content], meta[name=guida i][content]"
)
_ASKS = (
    "[onclick*=confirm i], [class~=confirm i], [data-confirm], [data-turbo-confirm], [data-confirm-message], "
    "[hx-confirm], [data-toggle=confirmation], [data-bs-toggle=confirmation]"
)
_SENDS = ", ".join(
    [f"[{name}]:not([{name}=get i])" for name in ("data-method", "data-turbo-method", "data-ajax-method")]
    + [f"[hx-{method}]" for method in ("post", "put", "patch", "delete")]
)
_MARKED = f"a[href]:is({_ASKS}, {_SENDS})"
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
    marks: dict[str, Action]
    """For those whose element shows that they act."""
    noindex: bool
    canonical: str | None


class Outline(NamedTuple):
    headings: list[str]
    """The title, and the first h1s."""
    passwords: int


async def links_to_follow(tab: Queryable, robots_header: str, reads_texts: bool) -> Links:
    """The pages that the open one links to or frames. With `reads_texts`, a link called "Delete" is marked."""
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
    marks = await _commands(tab) if reads_texts else {}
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


async def has(tab: Queryable, selector: str) -> bool:
    return bool(await tab.query(Query(Target.of(selector), [], True)))


def says_noindex(robots_header: str) -> bool:
    return bool(_directives(robots_header) & {"noindex", "none"})


def _directives(rules: str) -> set[str]:
    """The `none` of `max-image-preview: none` is a value, and `otherbot: noindex` is meant for another."""
    return set(_DIRECTIVES.findall(rules.lower()))


async def _marks(tab: Queryable) -> dict[str, Action]:
    """A link with a method often has the URL of a page, as `/posts/7`. An ordinary link to that stays unmarked."""
    choices = (f"a[href]:is({_SENDS})", f"a[href]:not({_SENDS})", f"a[href]:is({_ASKS}):not({_SENDS})")
    [found] = await tab.query(Query(_ROOT, [Field("links", among=among) for among in choices], True))
    sending, others, asking = (set(reading.pages_among(urls)) for urls in found)
    marks: dict[str, Action] = dict.fromkeys(sorted(sending - others), "method")
    marks.update(dict.fromkeys(sorted(asking), "confirm"))
    return marks


async def _commands(tab: Queryable) -> dict[str, Action]:
    """The URLs that every link with a name calls by a command. An icon's name is its label."""
    fields = [Field("links"), Field("raw"), Field("attribute", "aria-label"), Field("attribute", "title")]
    is_command: dict[str, bool] = {}
    for urls, *names in await tab.query(Query(Target.of(ALL_LINKS), fields)):
        if name := next((name for name in names if name and any(map(str.isalpha, name))), None):
            for url in reading.pages_among(urls):
                is_command[url] = is_command.get(url, True) and actions.is_a_command(name)
    return {url: "verb" for url in is_command if is_command[url]}
