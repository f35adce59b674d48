"""Looks at the open page, so that rules/crawls/looks.py can judge it.

These reads go to the tab that has the page. Under `auto` they are thus not compared with Chromium's, where a text that
no record holds would move pages to a costlier renderer for nothing.
"""

from collections.abc import Mapping
from typing import Any

from msgspec import json, structs

from guida_cli.pages import survey
from guida_cli.pages.backend import TabBackend
from guida_cli.rules.crawls import actions, links, looks
from guida_cli.rules.crawls.looks import Look, Sight
from guida_cli.store.results.results import Address


async def of_page(
    tab: TabBackend, found: survey.Links, records: Mapping[Address, Any], key: str, base: Look
) -> Sight:
    """`base` has the parts of its look that the page does not show."""
    outline = await tab.shown.read(survey.outline)
    markdown = next((one.get("markdown") for one in records.values()), None) if len(records) == 1 else None
    text = markdown if isinstance(markdown, str) else await tab.shown.read(survey.main_text)
    plain = looks.without_noise(text)
    look = structs.replace(
        base,
        content=_digest_of(records, key, "" if text is markdown else "\n".join([*outline.headings, text]))
        if records
        else "",
        likeness=looks.digest(plain),
        heading=looks.digest("\n".join(outline.headings)),
        size=len(plain),
        links=len(found.followed) + len(found.unfollowed),
        has_password=bool(outline.passwords),
    )
    return Sight(look, outline.headings, plain)


async def closer(tab: TabBackend, found: survey.Links, sight: Sight) -> Sight:
    shown = tab.shown
    return structs.replace(
        sight,
        offers_sign_in=offers_sign_in(found),
        is_empty=sight.look.size < looks.SHORT and await shown.read(survey.is_empty),
        has_challenge=sight.look.links <= 2 and await shown.read(survey.has, looks.CHALLENGE_MARKUP),
    )


async def has_sign_out(tab: TabBackend, found: survey.Links) -> bool:
    has_link = any(map(actions.signs_out, [*found.followed, *found.unfollowed]))
    return has_link or await tab.shown.read(survey.has_sign_out_button)


def offers_sign_in(found: survey.Links) -> bool:
    return any(map(links.looks_like_a_sign_in, [*found.followed, *found.unfollowed]))


def _digest_of(records: Mapping[Address, Any], key: str, text: str) -> str:
    """The same for a copy of the page at another URL."""
    values = [(collection, _as_any_copy(one)) for (collection, _), one in records.items()]
    return looks.digest(json.encode([values, text]).replace(f"{key}#".encode(errors="replace"), b"#"))


def _as_any_copy(record: dict[str, Any]) -> dict[str, Any]:
    """A copy has another URL, and is read a little later."""
    markdown = record.get("markdown")
    return (
        record
        | {"url": None}
        | ({"markdown": looks.without_ages(markdown)} if isinstance(markdown, str) else {})
    )
