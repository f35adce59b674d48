"""What a page says of itself, for the front matter of its Markdown."""

from contextlib import suppress

from turbohtml import Document, Element

from guida_cli.pages import declared, text
from guida_cli.pages.plain import markup
from guida_cli.rules.dates import read_date

_DESCRIPTIONS = ("description", "og:description")
_DATES = ("article:published_time", "datepublished", "date", "dc.date", "dcterms.date", "dc.date.issued")


def title_of(page: Document | Element) -> str | None:
    title = page.select_one("title:not(svg title)")
    return text.readable(markup.marked_text(title)) if title else None


def about(page: Document | Element) -> dict[str, str]:
    """The date is the day of publication. That of the last build would make every page seem changed."""
    root = page.root if isinstance(page, Document) else None
    language = root.attr("lang") if root else None
    stated: dict[str, str | None] = {}
    sources = []
    for one in page.iter_elements(("meta", "script")):
        if one.tag == "meta":
            name = one.attr("name") or one.attr("property") or one.attr("itemprop") or ""
            stated.setdefault(name.lower(), one.attr("content"))
        elif one.matches(declared.JSON_LD):
            sources.append(one)
    date = next(filter(None, map(stated.get, _DATES)), None)
    if sources and not date:
        published = declared.Declarations(page, "").first("datePublished")
        date = published[0] if isinstance(published, list) and published else published
    found = {"description": next(filter(None, map(stated.get, _DESCRIPTIONS)), None), "language": language}
    with suppress(ValueError):
        found["date"] = read_date(date[:100], language)[:10] if isinstance(date, str) else None
    return {name: words for name, value in found.items() if value and (words := " ".join(value.split()))}
