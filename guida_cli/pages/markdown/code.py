"""Code blocks with their lines, indentation and language, and without what highlighters put around them."""

import re
from functools import lru_cache
from itertools import islice

from turbohtml import Element, Node, Text

from guida_cli.pages.markdown.tree import outermost, previous_element
from guida_cli.pages.plain.markup import with_ancestors

# Blocks that are no <pre>: by a class that gives them away, their selector and that of their lines.
_WITHOUT_PRE = {
    "fragment": ("div.fragment", "div.line"),
    "syntaxhighlighter": ("div.syntaxhighlighter", "td.code div.line"),
    "blob-code": ("table.highlight", "td.blob-code"),
    "lines-code": ("table:has(> * > tr > td.lines-code)", "td.lines-code"),
    "line-code": ("table:has(> * > tr > td.line-code)", "td.line-code"),
    " lineno ": ("table.code:has(> thead th.lineno)", "tbody td"),
    "cm-content": (".cm-editor", ".cm-line"),
    "CodeMirror": (".CodeMirror", ".CodeMirror-line"),
    "crayon": (".crayon-syntax", ".crayon-line"),
}
_HAS_GUTTERS = re.compile(r"line[-_]?n|line[Nn]|LineN|gutter|-ln-|example-wrap| (?:ln|lnt|lnr|gl) ")
"""Among a page's classes."""
_GUTTERS = """.ln, .lnt, .lnr, .gl, .hljs-ln-numbers, [class*=gutter], [class*=lineno i], [class*=line-no],
[class*=line-num], [class*=line_num], [class*=linenum i], pre a[data-nosnippet]"""
_NUMBERS = re.compile(r"[\d\s:.|]*")
_OLD_TAGS = {"tt": "code", "xmp": "pre", "listing": "pre", "plaintext": "pre"}
_ONE_LINE = "a, code, kbd, samp, h1, h2, h3, h4, h5, h6, caption"
"""In Markdown, these cannot hold a block."""
_HOLDS_NO_BLOCK = "pre, td, th, .summary-table, .details-table"
"""Javadoc's tables are grids of <div>."""
_KEEPS_LINES = re.compile(r"white-space\s*:\s*(pre|break-spaces)")
_SET_AS_CODE = re.compile(r"mono|courier|consolas|white-space\s*:\s*pre(?!-)", re.IGNORECASE)
_BLANK_START = re.compile(r"\A\s*\n|\A")
_LINES = ("div", "p", "li", "tr")
_LANGUAGE = re.compile(
    r"""(?:^|\s)(?:(?:mw-highlight-)?lang(?:uage)?-|highlight-(?:source-)?|brush:\s*|sourceCode\s+|src-|(?:code|file)\s+(?=\w+$))
    (?!sourceCode)([\w+#][\w+#.-]*)""",
    re.VERBOSE,
)
_NO_LANGUAGE = "default none text txt plain plaintext undefined wrapper container block"
_BARE_LANGUAGES = """bash c clojure cmake console cpp csharp css dart diff dockerfile elixir erlang go groovy haskell
html ini java javascript js json jsx julia kotlin lisp lua makefile matlab ocaml perl php powershell py python r ruby
rust scala sh shell sql swift toml ts tsx typescript xml yaml yml"""
"""As a class by themselves, only these name a language."""
_NAMING_ATTRIBUTES = ("data-language", "data-lang", "data-enlighter-language")


def gather(page: Element, classes: str) -> None:
    """Makes a <pre> of each block that is built from other elements."""
    for styled in page.select("[style*=white-space]"):
        _follow_style(styled)
    for lone in page.select("code:has(br), code[class*=block], code[class*=language-]"):
        if _is_a_block(lone):
            lone.wrap(Element("pre"))
    for word, (blocks, lines) in _WITHOUT_PRE.items():
        for block in page.select(blocks) if word in classes else ():
            if found := block.remove(".lineno, .ttc").select(lines):
                code = "\n".join(line.text.replace("\xa0", " ").strip("\n").rstrip() for line in found)
                language = _language_of(block) or block.attr("data-tagsearch-lang") or ""
                block.replace_with(Element("pre", {"data-lang": language}, [Text(code)]))


def tidy(content: Element, classes: str) -> None:
    for old in list(content.iter_elements(_OLD_TAGS)):
        old.tag = _OLD_TAGS[old.tag]
    if not (blocks := list(content.iter_elements("pre"))):
        return
    if _HAS_GUTTERS.search(classes):
        _remove_gutters(content)
    has_lines = "line" in classes
    for block in outermost(blocks) if content.select_one("pre pre") else blocks:
        language = _language_of(block)
        while (line := block.closest(_ONE_LINE)) is not None:
            line.tag = "div"
        if block.select_one("div, p, li, tr, br, button, [style]" + ", [class*=line]" * has_lines):
            lines = _lines_of(block)
        else:
            lines = block.text
        block.text = _BLANK_START.sub("", lines.replace("\xa0", " ").rstrip(), 1)
        block.attrs["class"] = f"language-{language}" if language else ""
        caption = previous_element(block) if language else None
        if caption and caption.tag in ("span", "div") and caption.text.strip().lower() == language:
            caption.extract()
        if (cell := block.parent and block.parent.closest("td")) and (table := cell.closest("table")):
            _leave_numbered_table(table, cell, content)


def _is_a_block(code: Element) -> bool:
    """Whether a <code> outside any <pre> has several lines, and stands alone."""
    holder = code.parent
    if not isinstance(holder, Element) or holder.closest(_HOLDS_NO_BLOCK) or code.select_one("pre"):
        return False
    words = code.text.strip()
    return bool("\n" in words or code.select_one("br")) and (
        holder.tag in ("div", "body", "main", "article", "section") or holder.text.strip() == words
    )


def _follow_style(element: Element) -> None:
    """The writer takes any text that keeps its spaces for code, though editors put that style on plain prose."""
    style = element.attr("style") or ""
    element.attrs["style"] = style.replace("white-space", "")
    if not _KEEPS_LINES.search(style) or "\n" not in element.text.strip() or element.closest("pre"):
        return
    if element.tag == "code" or (element.tag == "div" and _SET_AS_CODE.search(style)):
        element.tag = "pre"
        return
    for node in [child for child in element if isinstance(child, Text)]:
        first, *others = node.data.split("\n")
        node.replace_with(Text(first), *(one for line in others for one in (Element("br"), Text(line))))


def _remove_gutters(content: Element) -> None:
    holders = with_ancestors(content.iter_elements("pre"), content)
    for gutter in content.select(_GUTTERS):
        is_beside_code = gutter.parent in holders or gutter.closest("pre")
        if is_beside_code and _NUMBERS.fullmatch(gutter.text) and not gutter.select_one("img"):
            gutter.clear()


def _leave_numbered_table(table: Element, cell: Element, content: Element) -> None:
    """Many highlighters put the numbers in one cell, and the code in the next."""
    cells = list(islice(table.iter_elements(("td", "th")), 4))
    if len(cells) == 2 and cells[1] == cell and _NUMBERS.fullmatch(cells[0].text) and table != content:
        cell.tag = "div"
        table.replace_with(cell)


def _lines_of(block: Element) -> str:
    block.remove("button")
    for unselectable in block.select("[style*='user-select']"):
        if _NUMBERS.fullmatch(unselectable.text) and unselectable.text.strip():
            unselectable.extract()
    breaks_by_style = "\n" not in block.text.strip()
    pieces: list[str] = []

    def end_line() -> None:
        if pieces and not pieces[-1].endswith("\n"):
            pieces.append("\n")

    def read(holder: Node) -> None:
        follows_a_line = False
        for child in holder:
            if isinstance(child, Text) and child.data and not (follows_a_line and child.data == "\n"):
                pieces.append(child.data)
            elif isinstance(child, Element) and child.tag == "br":
                pieces.extend(() if follows_a_line else "\n")
            elif isinstance(child, Element):
                is_line = child.tag in _LINES or (
                    breaks_by_style and child.matches(".line, .code-line, .token-line")
                )
                if is_line:
                    end_line()
                before = len(pieces)
                read(child)
                if (
                    is_line
                    and len(pieces) == before
                    and (child.tag != "div" or child.matches("[class*=line]"))
                ):
                    pieces.append("\n")
                if follows_a_line := is_line:
                    end_line()
                continue
            follows_a_line = False

    read(block)
    return "".join(pieces)


def _language_of(block: Element) -> str:
    """Highlighters name it on the code, on the block, or on a wrapper."""
    for holder in (block.select_one("code"), block, *islice(block.ancestors, 3)):
        if isinstance(holder, Element):
            named = next(filter(None, map(holder.attr, _NAMING_ATTRIBUTES)), None)
            classes = f"language-{named}" if named else holder.attr("class") or ""
            if language := _language_in(classes, holder.tag in ("pre", "code") or "highlight" in classes):
                return "" if language in _NO_LANGUAGE.split() else language
    if named := _language_in(block.attr("lang") or "", True):
        return named
    cell = block.closest("table.highlighttable, table.lntable, table.rouge-table, figure.highlight")
    return _language_of(cell) if cell and cell != block else ""


@lru_cache(maxsize=1024)
def _language_in(classes: str, may_be_bare: bool) -> str:
    if found := _LANGUAGE.search(classes):
        return found[1].lower()
    return next((name for name in classes.split() if may_be_bare and name in _BARE_LANGUAGES.split()), "")
