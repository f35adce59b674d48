"""A page's main content, or one element, as Markdown."""

import re

import ada_url
from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborHTMLParser, LexborNode

from guida_cli.pages import text
from guida_cli.pages.errors import PageError

_NEVER_READ = ", ".join([*text.UNREAD, "[hidden]", "svg", "dialog:not([open])"])
_MAIN = ("main, [role=main]", "#main-content, #content, #main", "article")
_NAVIGATION = (
    "nav, search, [role=navigation], [role=search], [role=banner], [role=contentinfo], [role=menubar]"
)
_AROUND_THE_CONTENT = "header, footer, aside, [role=complementary]"
_NAMED_AS_NAVIGATION = re.compile(
    r"(^|[-_ ])(nav(bar|igation|header|footer)?|breadcrumbs?|sidebar|menu|skip|pagination|cookies?)($|[-_ ])",
    re.IGNORECASE,
)
_MAY_NAME_CONTENT = re.compile(r"sidebar|menu|cookie", re.IGNORECASE)
_NAMED_AS_FRAME = re.compile(r"((site|page)[-_]?)?(header|footer)|masthead", re.IGNORECASE)
_PERMALINK_SIGNS = {"", "#", "¶", "§", "🔗", "\u200b"}
_LANGUAGE = re.compile(r"\b(?:language|lang|highlight(?:-source)?)-(?!default|none|text)([\w+#]+)")
# The converter can escape only every sign that is ever markup, even the dot in 1.5.
_READS_AS_MARKUP = re.compile(
    r"""((?: <(pre|code|kbd|samp)\b.*?</\2> | <[^>]*+> | [^<*`_&\]]++ )+)
    | [*`] | (?<![^\W_])_ | _(?![^\W_]) | &lt;(?=[a-zA-Z/!?]) | \](?=\() | &amp;(?=\#?\w+;)""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPE = "\ufdd0"
"""Stands for a backslash, which the converter would itself escape."""
_OPTIONS = ConversionOptions(
    extract_metadata=False,
    compact_tables=True,
    br_in_tables=True,
    bullets="-",
    sup_symbol="^",
    sub_symbol="~",
    preprocessing=PreprocessingOptions(enabled=False),
)


def to_markdown(html: str, base: str, *, main_content: bool) -> str:
    # Outside a table, the parser would drop the tags of a row or a cell.
    tree = LexborHTMLParser(
        f"<table>{html}" if re.match(r"<t([rdh]|body|head|foot)\b", html) else html, scripting=True
    )
    if not (content := tree.body):
        return ""
    if not main_content and (match := next(content.iter(), None)) and "hidden" in match.attrs:
        del match.attrs["hidden"]
    _remove(content.css(_NEVER_READ))
    if main_content:
        content = _main_content(content)
    _tidy_links(content, base)
    _tidy_code(content)
    _unwrap_layout_tables(content)
    result = convert(
        _READS_AS_MARKUP.sub(lambda found: found[1] or _ESCAPE + found[0], content.html or ""), _OPTIONS
    )
    if any("depth" in warning.message.lower() for warning in result.warnings):
        raise PageError("the page is nested too deeply to be turned into Markdown")
    return (result.content or "").replace(_ESCAPE, "\\").strip()


def _main_content(body: LexborNode) -> LexborNode:
    """The one element that is marked as main, or else the body, without its navigation."""
    marked = (found[0] for selector in _MAIN if len(found := _outermost(body.css(selector))) == 1)
    size = _size(body)
    # An element that is not plainly marked as main must also hold a good part of the page.
    main = next((one for one in marked if _size(one) > (0 if one.css_matches(_MAIN[0]) else size / 4)), body)
    size = _size(main)
    named = [
        one for one in main.css("aside, div, ul, ol, table, section") if _is_named(one, _NAMED_AS_NAVIGATION)
    ]
    doomed = main.css(_NAVIGATION) + [one for one in named if _is_mostly_links(one)]
    if main is body:
        around = main.css(_AROUND_THE_CONTENT)
        around += [one for one in main.css("div") if _NAMED_AS_FRAME.fullmatch(one.id or _classes(one))]
        doomed += [one for one in around if not _nearest(one, ("article", "section")) and _is_frame(one)]
    # On a table of contents, the navigation is the content.
    _remove([one for one in doomed if _size(one) < 0.9 * size and one.mem_id != main.mem_id])
    return main


def _tidy_links(content: LexborNode, base: str) -> None:
    _remove([link for link in content.css("a[href*='#']") if _is_permalink(link)])
    for lazy in content.css("img[data-src]"):
        lazy.attrs["src"] = lazy.attrs["data-src"]
    _remove(content.css("img[src^='data:'], a:empty"))
    for anchor in content.css(":is(h1, h2, h3, h4, h5, h6) a[href^='#']"):
        anchor.unwrap()
    for selector, name in (("a[href]", "href"), ("img[src]", "src")):
        for element in content.css(selector):
            try:
                url = ada_url.join_url(base, element.attrs[name] or "")
            except ValueError:
                url = ""
            element.attrs[name] = "" if url.startswith("javascript:") else url
            if "title" in element.attrs:
                del element.attrs["title"]


def _tidy_code(content: LexborNode) -> None:
    """Highlighters name the language on a wrapper, and may put line numbers beside the code."""
    _remove(content.css("td.linenos, pre .linenos, pre button"))
    for link in content.css("pre a"):
        link.unwrap()
    for block in content.css("pre"):
        wrappers = [block, block.parent, block.parent and block.parent.parent]
        if language := _LANGUAGE.search(" ".join(_classes(one) for one in wrappers if one)):
            block.attrs["class"] = f"language-{language[1]}"


def _unwrap_layout_tables(content: LexborNode) -> None:
    """A table of Markdown cannot hold blocks, and one that only lays them out need not be a table."""
    for table in reversed(content.css("table")):
        lays_out = not table.css_first("th") and table.css_first(
            "td :is(h1, h2, h3, pre, ul, p + p), td:has(table)"
        )
        if lays_out or table.attrs.get("role") == "presentation":
            cells = table.css("table > * > tr > :is(td, th)")
            for cell in [one for one in cells if _nearest(one, ("table",)) == table.mem_id]:
                table.insert_before(LexborHTMLParser(f"<div>{cell.inner_html}</div>").css("div")[0])
            table.decompose()


def _is_permalink(link: LexborNode) -> bool:
    return link.text().strip() in _PERMALINK_SIGNS and not link.css_first("img")


def _is_named(element: LexborNode, names: re.Pattern[str]) -> bool:
    return bool(names.search(f"{_classes(element)} {element.id or ''}"))


def _is_mostly_links(element: LexborNode) -> bool:
    """A restaurant's menu is content. A bar that also shows the titles of its neighbours is not."""
    links, size = element.css("a"), _size(element)
    is_short_bar = size < 300 and not _is_named(element, _MAY_NAME_CONTENT)
    return bool(links) and (is_short_bar or sum(map(_size, links)) > size / 2) and _is_frame(element)


def _is_frame(element: LexborNode) -> bool:
    """A header may hold the page's own heading, and an aside a footnote."""
    heading = element.css_first("h1")
    return not (heading and not heading.css_first("a")) and "footnote" not in _classes(element)


def _nearest(element: LexborNode, tags: tuple[str, ...]) -> int | None:
    """The id of the nearest ancestor with one of the tags."""
    parent = element.parent
    while parent and parent.tag not in tags:
        parent = parent.parent
    return parent.mem_id if parent else None


def _outermost(elements: list[LexborNode]) -> list[LexborNode]:
    ids, found = {element.mem_id for element in elements}, {}
    for element in elements:
        parent = element.parent
        while parent and parent.mem_id not in ids:
            parent = parent.parent
        if not parent:
            found[element.mem_id] = element
    return list(found.values())


def _classes(element: LexborNode) -> str:
    return (element.attrs.get("class") or "") if element.is_element_node else ""


def _size(element: LexborNode) -> int:
    return len(element.text(strip=True))


def _remove(elements: list[LexborNode]) -> None:
    for element in _outermost(elements):
        element.decompose()
