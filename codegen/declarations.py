"""The TypeScript declarations that `guida init` puts in a workspace."""

from collections.abc import Iterator
from textwrap import indent

from msgspec import inspect as types

from codegen import surface
from codegen.spelling import METHOD_RESULTS, TYPESCRIPT, typescript_forms, typescript_result
from codegen.surface import Namespace, doc
from guida_cli.operations.starter import GENERATED
from guida_cli.scripting.traits import camel


def text() -> str:
    namespaces = surface.namespaces()
    interfaces = [_interface(one.kind, _members(one)) for one in namespaces]
    interfaces += [_interface(one.cls, _fields(one)) for one in surface.records()]
    body = indent("\n".join(interfaces), "  ")
    return (
        f"// {GENERATED}\n\n"
        f"{_comment(doc(namespaces[0].kind))}declare const g: Guida.G;\n\n"
        f"declare namespace Guida {{\n{body}}}\n\n"
        "declare var __dirname: string;\ndeclare var __filename: string;\n\n"
        "// Node's own modules load, untyped, where @types/node is not installed.\n"
        'declare module "node:*";\n'
    )


def _interface(kind: type, members: Iterator[str]) -> str:
    return f"{_comment(doc(kind))}interface {kind.__name__} {{\n{indent(''.join(members), '  ')}}}\n"


def _members(namespace: Namespace) -> Iterator[str]:
    for name, inner in namespace.inner.items():
        yield f"{_comment(doc(inner.kind))}readonly {camel(name)}: {inner.kind.__name__};\n"
    for name, getter in namespace.values.items():
        kind = TYPESCRIPT.spell(types.type_info(getter.__annotations__["return"]))
        yield f"{_comment(doc(getter))}readonly {camel(name)}: {kind};\n"
    for call in namespace.shared_calls:
        for form in typescript_forms(call):
            name = call.name.rpartition(".")[2]
            yield f"{_comment(doc(call.function))}{name}({form.spell()}): {typescript_result(call)};\n"


def _fields(record: types.StructType) -> Iterator[str]:
    for field in record.fields:
        name = field.encode_name + ("?" if surface.may_be_left_out(record, field) else "")
        yield f"{_comment(surface.field_doc(record, field))}{name}: {TYPESCRIPT.spell(field.type)};\n"
    for name, words in surface.methods(record).items():
        yield f"{_comment(words)}{name}(): {METHOD_RESULTS[name]};\n"


def _comment(words: str) -> str:
    lines = words.replace("*/", "*\\/").splitlines()
    if len(lines) > 1:
        return "/**\n" + "".join(f" * {line}".rstrip() + "\n" for line in lines) + " */\n"
    return f"/** {lines[0]} */\n" if lines else ""
