"""Each formula once, as TeX between dollar signs, however the page typesets it."""

import re

from turbohtml import Element, Node, Text, XPath

from guida_cli.pages.markdown import drawn_math, mathml
from guida_cli.pages.markdown.tree import elements_at

TAG = "guida-formula"

_SOURCES = "script[type^='math/tex' i]"
_TYPESETTERS = "script:is([src*=mathjax i], [src*=katex i], [type*=mathjax], #MathJax-script)"
_RENDERED = ".MathJax_Preview, .MathJax, .MathJax_Display, .MathJax_SVG, .MathJax_SVG_Display, .MathJax_CHTML"
_AROUND_MATHML = ".katex-display, .katex, mjx-container, .mwe-math-element, .MathJax"
_IMAGES = (
    "img:is(.formulaInl, .formulaDsp, .math, .latex, .tex, [class^=ql-img-], .math > *, .math > p > *)[alt]"
)
_NAMED_AS_MATH = ".math, .arithmatex, .formulaDsp, .mathjax, .equation"
_RAW = re.compile(
    r"""\\\((?P<inline>.{1,2000}?)\\\) | \\\[(?P<display>.{1,5000}?)\\\] | \$\$(?P<dollars>[^$]{1,5000})\$\$
    | (?P<environment>\\begin\{(?P<name>[a-zA-Z]+\*?)\}.{1,5000}?\\end\{(?P=name)\})
    | (?<![\w$\\])\$(?P<dollar>[^\s$](?:[^$\n]{0,300}[^\s$\\])?)\$(?![\w$])""",
    re.DOTALL | re.VERBOSE,
)
_OPENERS = ("\\(", "\\[", "\\begin{")
_MOST_OPENERS = 500
_MAY_HOLD_RAW = XPath(".//text()[contains(., '\\') or contains(., '$')]/..")
_LOOKS_LIKE_TEX = re.compile(r"\\[a-zA-Z]{2}|[\w)}][\^_][{\w]\b|[\^_]\{")
_PRICE_OR_WORDS = re.compile(r"^\d[\d.,]*\W*$|[a-zA-Z]{3}")
_DELIMITED = re.compile(r"\s*(?:\$\$?|\\[(\[])(.*?)(?:\$\$?|\\[)\]])\s*", re.DOTALL)
_STYLED = re.compile(r"\{\\(?:display|text)style (.*)\}", re.DOTALL)
_COMMENT = re.compile(r"(?<!\\)%.*\n")
_READS_AS_MARKUP = re.compile(r"<(?=[a-zA-Z/!?])|\](?=[(:])|!(?=\[)")


def is_typeset(tree: Node) -> bool:
    """Whether the page loads a library that would typeset the TeX in its text."""
    return tree.select_one(_TYPESETTERS) is not None


def rescue_sources(page: Node, classes: str) -> None:
    """MathJax may keep a formula only in a script or a drawing. Call this before those are removed."""
    for drawing in page.select("mjx-container > svg [data-mml-node=math]") if "MathJax" in classes else ():
        if (whole := drawing.closest("mjx-container")) and not whole.select_one("math"):
            whole.append(drawn_math.mathml_of(drawing))
    if sources := page.select(_SOURCES):
        page.remove(_RENDERED)
    for script in sources:
        script.replace_with(_formula(script.text, "display" in (script.attr("type") or "")))


def tidy(content: Element, classes: str, *, is_typeset: bool) -> None:
    for prefixed in list(content.iter_elements(("m:math", "mml:math"))):
        for part in list(prefixed.iter_elements(include_self=True)):
            part.tag = part.tag.rpartition(":")[2]
    for code in content.select("code.language-math") if "language-math" in classes else ():
        block = code.closest("pre")
        if (block or code).parent:
            (block or code).replace_with(
                _formula(code.text, block is not None or code.has_class("math-display"))
            )
    for math in list(content.iter_elements("math")):
        whole = math
        for outer in math.ancestors:
            if outer != content and isinstance(outer, Element) and outer.matches(_AROUND_MATHML):
                whole = outer
        is_block = math.attr("display") == "block" or whole.matches(".katex-display, [display=true]")
        if whole.parent:
            whole.replace_with(_formula(_source_of(math), is_block))
    if any(word in classes for word in ("formula", "math", "tex")):
        for image in content.select(_IMAGES):
            source = image.attr("alt") or ""
            bare = found[1] if (found := _DELIMITED.fullmatch(source)) else source
            image.replace_with(_formula(bare, image.matches(".formulaDsp, div.math > p > *")))
    words = content.text
    if words.count("$") > 1 or ("\\" in words and any(opener in words for opener in _OPENERS)):
        for holder in elements_at(content, _MAY_HOLD_RAW):
            if not holder.closest(f"pre, code, kbd, samp, tt, {TAG}"):
                _mark_raw(holder, is_typeset)


def write(formula: Element, _: str) -> str:
    """A reader that knows no TeX must find no tag, link or code in it. The added spaces mean nothing to TeX."""
    tex = " ".join(_COMMENT.sub(" ", formula.text).split()).replace("`", "\u2018")
    tex = _READS_AS_MARKUP.sub(r"\g<0> ", tex + " " * tex.endswith("\\"))
    fence = "$$" if "display" in formula.attrs else "$"
    return f"{fence}{tex}{fence}" if tex else " "


def _formula(tex: str, is_block: bool) -> Element:
    formula = Element(TAG, {"display": ""} if is_block else None, [Text(tex)])
    return Element("p", None, [formula]) if is_block else formula


def _source_of(math: Element) -> str:
    annotation = math.select_one("annotation[encoding*=tex i]:not([encoding^='text/' i])")
    given = (annotation.text if annotation else math.attr("data-latex") or math.attr("alttext") or "").strip()
    return (found[1] if (found := _STYLED.fullmatch(given)) else given) or mathml.to_tex(math)


def _mark_raw(holder: Element, is_typeset: bool) -> None:
    """TeX that a script would typeset. Prices and regular expressions have the same signs, and stay text."""
    is_math = holder.closest(_NAMED_AS_MATH) is not None
    for node in [child for child in holder if isinstance(child, Text)]:
        words, done = node.data, 0
        if sum(map(words.count, _OPENERS)) > _MOST_OPENERS:
            continue
        for found in _RAW.finditer(words):
            tex = found[found.lastgroup or 0]
            is_tight = found.lastgroup == "inline" and re.fullmatch(r"\w(.*[\w)])?", tex)
            is_expected = is_typeset and (found.lastgroup != "dollar" or not _PRICE_OR_WORDS.search(tex))
            if is_math or is_tight or is_expected or _LOOKS_LIKE_TEX.search(tex):
                is_block = found.lastgroup not in ("inline", "dollar")
                node.insert_before(Text(words[done : found.start()]), _formula(tex, is_block))
                done = found.end()
        node.data = words[done:]
