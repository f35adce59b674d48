"""Telling one record from a wrapper around many, such as an API's {"items": [...]}."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.record import Record, is_url, quote


def refuse_wrapper(file: InputFile, records: Iterator[Record], as_one: str) -> Iterator[Record]:
    """Passes a file's top-level values on, but refuses a lone object that could be a collection of records."""
    first = list(islice(records, 2))
    if len(first) == 1 and isinstance(first[0].value, dict) and (held := _held_records(first[0].value)):
        what, path = held
        as_many = f"give {file.records_option(path)}" if path else "save them as a plain list"
        raise file.error(
            None,
            f"the file is one object that holds {what}, so it could be one record or many. "
            f"For many, {as_many}. For one, {as_one}.",
        )
    return chain(first, records)


def _held_records(wrapper: dict[str, Any]) -> tuple[str, str | None] | None:
    """In words, and as a path if one leads there."""
    for name, member in wrapper.items():
        if isinstance(member, list) and (len(wrapper) == 1 or any(map(_is_record, member))):
            return f"a list under {quote(name)}", name
        if isinstance(member, dict) and (held := _held_records(member)):
            return held[0], held[1] and f"{name}.{held[1]}"
    if len(wrapper) > 1 and all(isinstance(member, dict) for member in wrapper.values()):
        return "an object under each name", None
    return None


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, str) and bool(is_url(value)))
