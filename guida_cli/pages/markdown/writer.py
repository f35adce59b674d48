"""A page's main content, or one element, as Markdown."""

import re
from collections.abc import Sequence

import turbohtml
from turbohtml import Document, Element, Markdown, Node

from guida_cli.pages.markdown import (
    about,
    code,
    content,
    formulas,
    genres,
    hidden,
    inline,
    links,
    tables,
    tabs,
)
from guida_cli.pages.markdown.tree import children_of, classes_in, outermost
from guida_cli.pages.plain.finding import Finder
from guida_cli.pages.plain.media import parse_html
from guida_cli.pages.selectors import parse

_NEVER_READ = (
    "script, style, template, noscript, iframe, noembed, noframes, svg, audio, video, canvas, datalist"
)
_STYLE = Markdown(
    inline=Markdown.Inline(sub="~", sup="^"),
    links=Markdown.Links(autolink=False),
    tables=Markdown.Tables(cell_blocks="text"),
    converters={**inline.WRITERS, formulas.TAG: formulas.write, tables.BREAK: lambda *_: "<br>"},
)
_NEED_CONTENT = ("li", "pre", "table", "h1", "h2", "h3", "h4", "h5", "h6")
_GAP = re.compile(r"\n\n\n+")
_NEEDLESS_ESCAPE = re.compile(r"\\(?:(?<=[^\W_]\\)(?=_[^\W_])|(?<=\d\\)(?=\.\d)|(?=--?[^\W_]))")


def tree_of(shown: str | Node) -> Document | Element:
    """A browser gives HTML, and a plain tab a copy of its tree."""
    if isinstance(shown, Document):
        # Links that broken markup has nested come apart when a browser's HTML is parsed again. So they must here.
        return parse_html(shown.root.html) if shown.root and shown.select_one("a a") else shown
    if isinstance(shown, Node):
        return Element("div", None, [shown])
    if re.match(r"<(html|body)\b", shown):
        return parse_html(shown)
    # Only in a template may any tag come first, even that of a row or a cell.
    parsed = turbohtml.parse_fragment(shown, "template", positions=False, scripting=True)
    return Element("div", None, list(parsed))


def matches(tree: Document | Element, selectors: Sequence[str]) -> list[Element]:
    """In the page's order, without those that lie inside another."""
    finder = Finder(tree)
    found = {
        one for selector in selectors for one in finder.find(parse(selector)) if isinstance(one, Element)
    }
    finder.clear_marks()
    return outermost([one for one in tree.iter_elements() if one in found]) if found else []


def element_to_markdown(shown: str | Node, base: str, unwanted: Sequence[str], *, keeps_targets: bool) -> str:
    tree = tree_of(shown)
    for element in matches(tree, unwanted):
        element.extract()
    return to_markdown(tree, base, keep=children_of(tree), keeps_targets=keeps_targets)


def to_markdown(
    tree: Document | Element, base: str, *, keep: list[Element] | None = None, keeps_targets: bool = True
) -> str:
    """Writes what is in `keep`, or else guesses the main content. The tree is changed."""
    body = tree if isinstance(tree, Element) else tree.select_one("body")
    if keep is not None:
        body = Element("div")
        body.extend(_as_blocks(keep))
    if body is None:
        return ""
    classes = classes_in(body)
    genre, title = genres.genre_of(tree, classes), about.title_of(tree) or ""
    is_typeset = formulas.is_typeset(tree)
    formulas.rescue_sources(body, classes)
    if keep is None:
        classes += hidden.bring_out(body)
    body.remove(_NEVER_READ)
    code.gather(body, classes)
    tables.gather(body, classes)
    tabs.label_panels(body)
    formulas.tidy(body, classes, is_typeset=is_typeset)
    hidden.remove_unread(body, classes)
    code.tidy(body, classes)
    main = content.main_content(body, classes, genre, title) if keep is None else body
    tables.tidy(main)
    words = main.text
    links.tidy(main, base, keeps_targets=keeps_targets)
    inline.tidy(main, words)
    for block in list(main.iter_elements(_NEED_CONTENT)):
        if not (block.text.strip() or block.select_one("img")):
            block.extract()
    return _polished(main.to_markdown(_STYLE), words)


def _polished(markdown: str, words: str) -> str:
    """Takes out spare blank lines and escapes, unless the page's own `words` could be mistaken for them."""
    if "\n\n\n" in markdown and "``" not in words:
        pieces = markdown.split("```")
        pieces[::2] = (_GAP.sub("\n\n", prose) for prose in pieces[::2])
        markdown = "```".join(pieces)
    # An underscore inside a word is never markup, and nor is the dot in 1.5 or the dash of --all.
    if "\\" not in markdown or ("\\" in words and any(f"\\{sign}" in words for sign in "_.-")):
        return markdown
    return _NEEDLESS_ESCAPE.sub("", markdown)


def _as_blocks(elements: list[Element]) -> list[Element]:
    """What the user has named is wanted even if it is hidden. A part of a table gets a table around it."""
    blocks = []
    for element in elements:
        for name in ("hidden", "style"):
            element.attrs.pop(name, None)
        if element.tag in ("td", "th", "html", "body"):
            element.remove("head").tag = "div"
        blocks.append(
            Element("table" if element.tag in ("tr", "tbody", "thead", "tfoot") else "div", None, [element])
        )
    return blocks
