"""The reference of `g`, in both languages."""

from collections.abc import Iterator

from msgspec import inspect as types

from codegen import markdown, spelling, surface
from codegen.surface import Namespace, doc
from guida_cli.scripting.catalog import Call
from guida_cli.scripting.traits import camel

_WIDTH = 100
_INTRODUCTION = """\
Every call of `g`, first in JavaScript and then in Python, whose signature also shows the defaults for both.
A call that gives a `Promise` needs `await`, except in a Python script with a plain `def main`. All others return
their value at once. Times are in milliseconds. [Editors](../editors.md) can show all this as you type."""


def text() -> str:
    namespaces = surface.namespaces()
    contents = [(markdown.link(_title(one)), doc(one.kind).partition("\n\n")[0]) for one in namespaces]
    return markdown.page(
        [
            "# Script API",
            _INTRODUCTION,
            markdown.table(["Namespace", "For"], contents),
            *(block for one in namespaces for block in _namespace(one)),
            "## Records",
            "In Python a record's fields are attributes, in snake_case. A field marked `?` may be left out.",
            *(block for one in surface.records() for block in _record(one)),
        ]
    )


def _title(namespace: Namespace) -> str:
    return camel(f"g.{namespace.path}").rstrip(".")


def _namespace(namespace: Namespace) -> Iterator[str]:
    yield from (f"## {_title(namespace)}", doc(namespace.kind))
    for name, getter in namespace.values.items():
        yield from (f"### {_title(namespace)}.{camel(name)}", doc(getter))
    for call in namespace.calls:
        yield from (f"### g.{call.name}", doc(call.function))
        if call.in_javascript:
            result = spelling.typescript_result(call)
            forms = (f"g.{call.name}({form.spell()}): {result}" for form in spelling.typescript_forms(call))
            yield markdown.fenced("ts", "\n".join(map(_on_one_line_if_it_fits, forms)))
        # Marked as `text`, since a signature is no Python that a formatter could parse.
        yield markdown.fenced("text", _in_python(call))


def _on_one_line_if_it_fits(signature: str) -> str:
    line = " ".join(signature.split()).replace("; }", " }")
    return line if len(line) <= _WIDTH else signature


def _in_python(call: Call) -> str:
    head, tail = f"{'await ' * call.is_async}g.{call.path}(", f") -> {spelling.python_result(call)}"
    parameters = spelling.python_parameters(call)
    line = head + ", ".join(parameters) + tail
    return line if len(line) <= _WIDTH else "\n".join([head, *(f"    {one}," for one in parameters), tail])


def _record(record: types.StructType) -> Iterator[str]:
    rows = [
        (
            f"`{field.encode_name}{'?' * surface.may_be_left_out(record, field)}`",
            f"`{spelling.TYPESCRIPT.spell(field.type)}`",
            surface.field_doc(record, field),
        )
        for field in record.fields
    ]
    rows += [
        (f"`{name}()`", f"`{spelling.METHOD_RESULTS[name]}`", words)
        for name, words in surface.methods(record).items()
    ]
    yield from (
        f"### {record.cls.__name__}",
        doc(record.cls),
        markdown.table(["Field", "Type", "Notes"], rows),
    )
