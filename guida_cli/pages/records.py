"""Records, with fields that have types."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, structs

from guida_cli.config.crawls import FieldConfig
from guida_cli.masking import excerpt
from guida_cli.pages import reading, text
from guida_cli.pages.errors import PageError, UnreadableField
from guida_cli.pages.queries import MOST_ELEMENTS, Field, Query, Queryable, Target
from guida_cli.pages.selectors import parse
from guida_cli.rules.dates import read_date
from guida_cli.rules.numbers import read_number

Source = str | Mapping[str, str] | FieldConfig
Row = dict[str, Any]

_MATCHES_COMPARED = 5
_DATA_PATH = re.compile(r"[\w-]+(\.[\w@:-]+)+")
_DIGITS_SET_APART = re.compile(r"\d(?:</[^>]*>)*<(?:sup|sub|small|span)\b[^>]*>\d")


class Remark(NamedTuple):
    """Something about a page that the user should hear of, though it gave its records."""

    kind: str
    detail: str


class Extracted(NamedTuple):
    rows: list[Row]
    remarks: Sequence[Remark] = ()
    about: Mapping[str, str] = {}
    """What the page says of itself."""


class RecordField(Struct, frozen=True):
    name: str
    config: FieldConfig
    asked: tuple[Field, ...]
    """What it needs from each row. The first gives its values, and a second helps to read them."""
    path: str | None = None
    """In what the page declares."""

    @classmethod
    def of(cls, name: str, source: Source, *, raw: bool = False) -> "RecordField":
        """Raises PageError if it is malformed."""
        try:
            config = msgspec.convert({"select": source} if isinstance(source, str) else source, FieldConfig)
            re.compile(config.pattern or "")
        except (msgspec.ValidationError, re.error) as error:
            what = "its pattern is no regular expression: " * isinstance(error, re.error)
            raise PageError(f"the field {name!r} is malformed: {what}{error}") from None
        if not config.select.strip().startswith("data="):
            return cls(name, config, _asked_for(reading.record_field(config.select, raw=raw), config))
        path = config.select.strip().removeprefix("data=")
        if not _DATA_PATH.fullmatch(path):
            raise PageError(f"{config.select!r} needs a type and a path, such as data=Product.offers.price")
        return cls(name, config, (), path)


class _Page(NamedTuple):
    base: str
    language: str | None
    remove: Sequence[str]
    keeps_targets: bool


async def records(
    tab: Queryable,
    target: Target,
    sources: Mapping[str, Source],
    raw: bool = False,
    remove: Sequence[str] = (),
    keeps_targets: bool = True,
) -> Extracted:
    """The last two arguments are for fields of Markdown. Raises UnreadableField for text that is not of its type."""
    fields = [RecordField.of(name, source, raw=raw) for name, source in sources.items()]
    root = Target(parse(":root"), target.frames)
    has_data = any(field.path for field in fields)
    asked = [one for field in fields for one in field.asked] + [Field("shown html")] * has_data
    found = await tab.query(Query(target, asked))
    page = _Page("", None, remove, keeps_targets)
    if found and (has_data or any(field.config.type not in ("text", "list") for field in fields)):
        page = _Page(*await _base_and_language(tab, root), remove, keeps_targets)
    declared = await _declared(tab, root, fields, [row[-1] for row in found], page.base) if has_data else {}
    rows, remarks = [], {}
    for number, answers in enumerate(map(iter, found)):
        rows.append(row := Row())
        for field in fields:
            given = (
                declared[field.name][number]
                if field.path
                else _values(field, [next(answers) for _ in field.asked])
            )
            row[field.name] = _typed(field, given, page)
            if field.config.type != "list" and len({*map(str, given)} - {""}) > 1:
                remarks[field.name] = Remark("several", field.name)
    return Extracted(rows, [*remarks.values()])


def _asked_for(field: Field, config: FieldConfig) -> tuple[Field, ...]:
    field = structs.replace(field, most=MOST_ELEMENTS if config.type == "list" else _MATCHES_COMPARED)
    if field.attribute and config.type == "markdown":
        raise PageError(f"{config.select!r} reads an attribute, and only an element can be Markdown")
    if config.type == "markdown":
        return (structs.replace(field, take="shown html", most=0),)
    if field.attribute or config.pattern or config.type in ("text", "list"):
        return (field,)
    if config.type == "date":
        return field, Field("attribute", "datetime", field.selector)
    return field, Field("html", selector=field.selector)


def _values(field: RecordField, answers: list[Any]) -> list[Any]:
    matches, hint = answers[0], answers[1] if len(answers) > 1 else None
    if field.config.type == "markdown":
        return [] if matches is None else [matches]
    values = [reading.finished(field.asked[0], one) for one in matches]
    if hint and field.config.type == "date":
        return [hint, *(one for one in values[1:] if one != values[0])]
    if hint and _DIGITS_SET_APART.search(hint):
        raise _unreadable(field, values[0], "some digits are set apart, as cents or a footnote would be")
    return values


def _typed(field: RecordField, given: list[Any], page: _Page) -> Any:
    kind = field.config.type
    if kind == "list":
        return [words for one in given if one is not None and (words := _picked(field, _as_text(one)))]
    if not given or (value := given[0]) is None:
        return None
    if kind == "markdown":
        from guida_cli.pages.markdown import writer

        value = writer.element_to_markdown(value, page.base, page.remove, keeps_targets=page.keeps_targets)
    if kind == "number" and type(value) in (int, float) and not field.config.pattern:
        return value
    words = _picked(field, _as_text(value))
    if kind in ("text", "markdown") or not words:
        return words if kind in ("text", "markdown") else None
    # What is declared for machines has a decimal point in every language.
    language = "en" if field.path and type(value) is str and kind == "number" else page.language
    try:
        return (read_number if kind == "number" else read_date)(text.normalised(words)[:1000], language)
    except ValueError as error:
        raise _unreadable(field, words, str(error)) from None


def _as_text(value: Any) -> str:
    return str(value) if isinstance(value, str) else msgspec.json.encode(value).decode()


def _picked(field: RecordField, words: str) -> str | None:
    if not field.config.pattern:
        return words
    found = re.search(field.config.pattern, words)
    return found[1 if found.re.groups else 0] if found else None


def _unreadable(field: RecordField, words: str, reason: str) -> UnreadableField:
    return UnreadableField(
        f'the field "{field.name}" is {excerpt(words)}, which cannot be read as a {field.config.type}: {reason}. '
        'Narrow its selector, give it a "pattern", or keep it as text'
    )


async def _base_and_language(tab: Queryable, root: Target) -> tuple[str, str | None]:
    stated = parse("meta[http-equiv=content-language i], meta[property='og:locale']")
    fields = [Field("base"), Field("attribute", "lang"), Field("attribute", "content", stated)]
    [[base, language, locale]] = await tab.query(Query(root, fields, True))
    # `en_US` says more than `en`.
    is_closer = locale and locale.lower().startswith((language or "").lower())
    return base, locale if is_closer else language


async def _declared(
    tab: Queryable, root: Target, fields: list[RecordField], rows: list[Any], base: str
) -> dict[str, list[list[Any]]]:
    """By field, each row's values. Rows that declare nothing share the page's thing, if it has just one of the type."""
    from guida_cli.pages.declared import Declarations
    from guida_cli.pages.markdown.writer import tree_of

    own = [Declarations(tree_of(row or ""), base) for row in rows]
    whole, found = None, {}
    for field in fields:
        if not field.path:
            continue
        kind = field.path.partition(".")[0]
        if any(one.of_type(kind) for one in own):
            found[field.name] = [one.values(field.path) for one in own]
            continue
        whole = whole or Declarations(tree_of(await reading.first(tab, root, Field("shown html"))), base)
        if len(rows) > 1 and len(whole.of_type(kind)) > 1:
            raise UnreadableField(
                f'the field "{field.name}": the page declares several of {kind}, and none inside a row'
            )
        found[field.name] = [whole.values(field.path)] * len(rows)
    return found
