"""The MathML of a formula that MathJax has drawn as SVG. Each group there is named after the element that it draws."""

import re
import unicodedata

from turbohtml import Element, Text

_TOKENS = ("mi", "mn", "mo", "mtext", "ms")
_HEIGHT = re.compile(r"translate\([^,)]*,\s*(-?\d+(?:\.\d+)?)")
# A tall bracket is drawn in pieces, of which this is the top.
_TOPS = dict(zip("\u239b\u239e\u23a1\u23a4\u23a7\u23ab", "()[]{}", strict=True))
_DEEPEST = 100


def mathml_of(group: Element, depth: int = 0) -> Element:
    tag = group.attr("data-mml-node") or ""
    element = Element(tag if tag.isalpha() else "mrow", {"data-latex": group.attr("data-latex") or ""})
    if tag in _TOKENS or depth > _DEEPEST:
        signs = "".join(map(_sign, group.select("[data-c]"))) or group.text
        element.append(Text(_TOPS.get(signs[:1], signs)))
        return element
    parts = _groups_in(group)
    if tag in ("msqrt", "mroot"):
        # The root's own sign comes last.
        parts = parts[:-1]
    elif tag in ("msubsup", "munderover"):
        parts[1:] = sorted(parts[1:], key=_height)
    drawn = [mathml_of(part, depth + 1) for part in parts]
    element.extend([Element("mrow", None, drawn[:-1]), *drawn[-1:]] if tag == "mroot" else drawn)
    return element


def _groups_in(group: Element) -> list[Element]:
    """Some lie in groups that only place them."""
    inner = group.select("[data-mml-node]")
    return [one for one in inner if one.parent and one.parent.closest("[data-mml-node]") == group]


def _height(group: Element) -> float:
    return float(found[1]) if (found := _HEIGHT.search(group.attr("transform") or "")) else 0


def _sign(path: Element) -> str:
    """TeX sets letters in italics by itself."""
    code = path.attr("data-c") or ""
    sign = (
        chr(int(code, 16))
        if re.fullmatch(r"1?[0-9A-F]{2,4}", code) and not re.fullmatch("D[89A-F]..", code)
        else ""
    )
    is_italic = sign and unicodedata.name(sign, "").startswith(("MATHEMATICAL ITALIC", "PLANCK CONSTANT"))
    return unicodedata.normalize("NFKC", sign) if is_italic else sign
