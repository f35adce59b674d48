"""MathML as TeX, for formulas whose source the page does not give."""

import re
import unicodedata

from turbohtml import Element

from guida_cli.pages.markdown.tree import children_of

_FUNCTIONS = (
    "arccos arcsin arctan cos cosh cot csc det exp gcd inf lim ln log max min sec sin sinh sup tan tanh"
)
_SIGNS = r"""∑sum ∏prod ∫int ∮oint ∞infty ±pm ∓mp ×times ÷div ⋅cdot ·cdot ≤le ≥ge ≠ne ≈approx ≡equiv ∈in ∉notin ⊂subset
⊆subseteq ∪cup ∩cap →to ←leftarrow ⇒Rightarrow ⇔Leftrightarrow ∂partial ∇nabla ∀forall ∃exists …ldots ⋯cdots ∼sim
⟨langle ⟩rangle \backslash"""  # noqa: RUF001
_COMMANDS = {
    **{entry[0]: f"\\{entry[1:]} " for entry in _SIGNS.split()},
    **{sign: f"\\{sign}" for sign in "{}#$%&_"},
    **dict.fromkeys("\u2061\u2062\u2063\u2064", ""),
    "\u2212": "-",
}
_ACCENTS = {"^": "hat", "\u02c6": "hat", "~": "tilde", "\u02dc": "tilde", "¯": "overline", "‾": "overline"}
_ACCENTS |= {"\u2015": "overline", "→": "vec", "\u20d7": "vec", "˙": "dot", "¨": "ddot", "⏞": "overbrace"}
_FONTS = {"bold": "mathbf", "double-struck": "mathbb", "script": "mathcal", "fraktur": "mathfrak"}
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")
_GREEK_CAPITALS = "ΓΔΘΛΞΠΣΦΨΩ"
_LAYOUTS = {
    ("mfrac", 2): r"\frac{{{0}}}{{{1}}}",
    ("mroot", 2): r"\sqrt[{1}]{{{0}}}",
    ("munder", 2): r"\underset{{{1}}}{{{0}}}",
    ("mover", 2): r"\overset{{{1}}}{{{0}}}",
}
_SCRIPTS = {"msub": "_", "msup": "^", "msubsup": "_^", "munder": "_", "mover": "^", "munderover": "_^"}
_TAKES_LIMITS = re.compile(r"\\(sum|prod|o?int|lim|max|min|sup|inf) ")
_ONE_TOKEN = re.compile(r".|\\[a-zA-Z]+ ?")
_DEEPEST = 100


def to_tex(element: Element, depth: int = 0) -> str:
    tag, children = element.tag, children_of(element)
    if tag in ("annotation", "annotation-xml", "mphantom", "none", "mprescripts"):
        return ""
    if tag in ("mtext", "ms"):
        words = re.sub(r"[{}#$%&_]", r"\\\g<0>", element.text.replace("\\", "\u2216"))
        return rf"\text{{{words}}}" if words.strip() else " "
    if not children or depth > _DEEPEST:
        return _token(element)
    parts = [to_tex(child, depth + 1) for child in children]
    if tag == "mover" and (accent := _ACCENTS.get(children[-1].text.strip())):
        return rf"\{accent}{{{parts[0]}}}"
    if tag == "mfrac" and len(parts) == 2 and re.fullmatch(r"0[a-z]*", element.attr("linethickness") or ""):
        return rf"{{{parts[0]} \atop {parts[1]}}}"
    if (layout := _LAYOUTS.get((tag, len(parts)))) and (
        tag in ("mfrac", "mroot") or not _TAKES_LIMITS.match(parts[0])
    ):
        return layout.format(*(part.strip() for part in parts))
    if (signs := _SCRIPTS.get(tag)) and len(parts) == len(signs) + 1:
        base = parts[0].strip() if _ONE_TOKEN.fullmatch(parts[0]) else _group(parts[0])
        return base + "".join(sign + _group(part) for sign, part in zip(signs, parts[1:], strict=True))
    return _row(element, parts)


def _row(element: Element, parts: list[str]) -> str:
    match element.tag:
        case "msqrt":
            return rf"\sqrt{{{''.join(parts).strip()}}}"
        case "mtable":
            return r"\begin{matrix}" + r" \\ ".join(parts) + r"\end{matrix}"
        case "mtr" | "mlabeledtr":
            return " & ".join(parts)
        case "mfenced":
            opening, closing = element.attr("open", "(") or "", element.attr("close", ")") or ""
            return _signs(opening) + (element.attr("separators", ",") or "")[:1].join(parts) + _signs(closing)
        case "mmultiscripts":
            return _multiscripts(element, parts)
    return "".join(parts)


def _multiscripts(element: Element, parts: list[str]) -> str:
    tags = [child.tag for child in children_of(element)]
    split = tags.index("mprescripts") if "mprescripts" in tags else len(tags)

    def scripts(some: list[str]) -> str:
        return "".join("_^"[place % 2] + _group(part) for place, part in enumerate(some) if part)

    before = scripts(parts[split + 1 :])
    return ("{}" + before if before else "") + parts[0] + scripts(parts[1:split])


def _group(tex: str) -> str:
    return tex if len(tex) == 1 else f"{{{tex.strip()}}}"


def _token(element: Element) -> str:
    words = element.text.strip()
    if words in _FUNCTIONS.split():
        return f"\\{words} "
    font = _FONTS.get(element.attr("mathvariant") or "") or (len(words) > 1 and words.isalpha() and "mathrm")
    return rf"\{font}{{{_signs(words)}}}" if font else _signs(words)


def _signs(words: str) -> str:
    return "".join(_COMMANDS[sign] if sign in _COMMANDS else _letter(sign) for sign in words)


def _letter(letter: str) -> str:
    if not (greek := _GREEK.fullmatch(unicodedata.name(letter, ""))) or greek[2] == "OMICRON":
        return letter
    name = greek[2].lower().replace("lamda", "lambda")
    if greek[1] == "SMALL":
        return f"\\{name} "
    return f"\\{name.title()} " if letter in _GREEK_CAPITALS else letter
