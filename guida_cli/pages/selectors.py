"""The selector language. It is parsed here, once, and each kind of tab matches the result against its own tree."""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from guida_cli.pages import roles
from guida_cli.pages.messages import bad_selector
from guida_cli.pages.text import normalised

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = re.compile(
    rf"""(?P<comment>/\*.*?\*/)
    | (?P<combinator>\s*[>+~,]\s*|\s+)
    | :has-text\(\s*(?P<text>{_STRING})\s*\)
    | :(?P<function>has|not|is|where)\(
    | (?P<scope>:scope(?![\w-]))
    | (?P<close>\))
    | (?P<open>\()
    | \[(?:{_STRING}|\\.|[^\]"'\\])*\] | {_STRING} | \\[0-9a-f]{{1,6}}\s? | \\. | [\w-]+ | [^\["']""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_ROLE = re.compile(
    rf"""(?P<role>[a-z]+)\s*(?:\[\s*name\s*(?P<part>\*?)=\s*(?P<name>{_STRING}|[^\]"']+?)\s*\])?""",
    re.IGNORECASE | re.DOTALL,
)
_DEEPEST = 20


class SelectorStep(Struct):
    """What one element must be, and how it stands to the element of the step before."""

    combinator: str = " "
    css: str = ""
    is_scope: bool = False
    texts: list[str] = []
    """From `:has-text()`, normalised and in lower case."""
    functions: list[tuple[str, list[list["SelectorStep"]]]] = []
    """Each `:has`, `:not`, `:is` and `:where`, with its alternatives."""

    @property
    def is_empty(self) -> bool:
        return not (self.css or self.is_scope or self.texts or self.functions)


class Selector(Struct, frozen=True):
    source: str
    kind: Literal["css", "text", "exact text", "xpath", "label", "exact label", "role"]
    value: str
    """The text, the label, the XPath, or a role as CSS.

    For CSS, what a browser takes in its place, or empty if it has `:has-text()`.
    """
    alternatives: list[list[SelectorStep]] = []
    name: str | None = None
    """The name that a role must have, in lower case."""
    name_is_part: bool = False


@lru_cache(maxsize=1024)
def parse(source: str) -> Selector:
    """Raises PageError if it is malformed. What is plain CSS in it is checked when it is matched."""
    engine, _, rest = source.strip().partition("=")
    if engine in ("text", "xpath", "label") and not rest.strip():
        raise bad_selector(source)
    if engine == "xpath":
        return Selector(source, "xpath", rest)
    if engine == "text" and re.fullmatch(_STRING, rest.strip(), re.DOTALL):
        return Selector(source, "exact text", normalised(_unquoted(rest.strip())))
    if engine == "text":
        return Selector(source, "text", normalised(rest).lower())
    if engine == "label" and re.fullmatch(_STRING, rest.strip(), re.DOTALL):
        return Selector(source, "exact label", bare_label(_unquoted(rest.strip())))
    if engine == "label":
        return Selector(source, "label", bare_label(rest).lower())
    if engine == "role":
        return _role(source, rest.strip())
    css = rest.strip() if engine == "css" else source.strip()
    alternatives = _Parser(source, css).whole()
    return Selector(source, "css", "" if _has_text(alternatives) else as_css(alternatives), alternatives)


def bare_label(text: str) -> str:
    """Without the colon and the star that forms put around a label."""
    return normalised(text).strip(" *:")


def _role(source: str, written: str) -> Selector:
    if not (parts := _ROLE.fullmatch(written)):
        raise bad_selector(source)
    name = parts["name"]
    if name is not None:
        name = bare_label(_unquoted(name) if name[0] in "\"'" else name).lower()
    css = roles.as_css(parts["role"].lower())
    return Selector(source, "role", css, name=name, name_is_part=bool(parts["part"]))


def parse_frame(source: str) -> Selector:
    """An iframe's selector, or its name or id."""
    if source in ("iframe", "frame") or not re.fullmatch(r"[\w-]+", source):
        return parse(source)
    named = parse(
        ", ".join(f'{tag}[{key}="{source}"]' for tag in ("iframe", "frame") for key in ("name", "id"))
    )
    return Selector(source, "css", named.value, named.alternatives)


def as_css(
    alternatives: list[list[SelectorStep]], marks: dict[int, str] | None = None, *, relative: bool = False
) -> str:
    """`marks` has the CSS that stands for the texts of each step, by the step's `id`."""

    def written(step: SelectorStep) -> str:
        inner = (
            f":{name}({as_css(inside, marks, relative=name == 'has')})" for name, inside in step.functions
        )
        return step.css + ":scope" * step.is_scope + "".join(inner) + (marks or {}).get(id(step), "")

    return ", ".join(
        "".join(f" {step.combinator} {written(step)}" for step in steps[relative:]).strip()
        for steps in alternatives
    )


def steps_in(alternatives: list[list[SelectorStep]]) -> list[SelectorStep]:
    own = [step for steps in alternatives for step in steps]
    return own + [inner for step in own for _, inside in step.functions for inner in steps_in(inside)]


def _has_text(alternatives: list[list[SelectorStep]]) -> bool:
    return any(step.texts for step in steps_in(alternatives))


def _unquoted(string: str) -> str:
    return re.sub(r"\\(.)", r"\1", string[1:-1], flags=re.DOTALL)


class _Parser:
    def __init__(self, source: str, css: str) -> None:
        self._source = source
        self._css = css
        self._position = 0

    def whole(self) -> list[list[SelectorStep]]:
        return self._alternatives(0, relative=False)

    def _next(self) -> re.Match[str]:
        if not (token := _TOKEN.match(self._css, self._position)):
            raise bad_selector(self._source)
        self._position = token.end()
        return token

    def _alternatives(self, depth: int, *, relative: bool) -> list[list[SelectorStep]]:
        """Reads to the end, or at a depth to the closing bracket."""
        found = [[SelectorStep()]]
        while depth or self._position < len(self._css):
            token, step = self._next(), found[-1][-1]
            if token["close"] and depth:
                break
            if token["close"] or depth > _DEEPEST:
                raise bad_selector(self._source)
            if token["combinator"]:
                self._combine(found, token[0].strip())
            elif token["text"]:
                step.texts.append(normalised(_unquoted(token["text"])).lower())
            elif name := (token["function"] or "").lower():
                step.functions.append((name, self._alternatives(depth + 1, relative=name == "has")))
            elif token["scope"]:
                step.is_scope = True
            elif not token["comment"]:
                step.css += self._arguments() if token["open"] else token[0]
        return [self._finished(steps, relative=relative) for steps in found]

    def _combine(self, found: list[list[SelectorStep]], combinator: str) -> None:
        last = found[-1][-1]
        if combinator == ",":
            found.append([SelectorStep()])
        elif not last.is_empty:
            found[-1].append(SelectorStep(combinator or " "))
        elif combinator and last.combinator != " ":
            raise bad_selector(self._source)
        elif combinator:
            last.combinator = combinator

    def _arguments(self) -> str:
        """Those of a function that is plain CSS, such as `:nth-child`."""
        start, depth = self._position - 1, 1
        while depth:
            token = self._next()
            depth += bool(token["open"] or token["function"]) - bool(token["close"])
        return self._css[start : self._position]

    def _finished(self, steps: list[SelectorStep], *, relative: bool) -> list[SelectorStep]:
        if len(steps) > 1 and steps[-1].is_empty and steps[-1].combinator == " ":
            steps.pop()
        if steps[-1].is_empty:
            raise bad_selector(self._source)
        return [SelectorStep(is_scope=True), *steps] if relative or steps[0].combinator != " " else steps
