"""From Python 3.14, an annotation is evaluated late, so it sees every name that its class defines."""

import ast
import builtins
from pathlib import Path

import guida_cli

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def bound_names(body):
    for node in body:
        if isinstance(node, FUNCTIONS):
            yield node.name
        elif isinstance(node, ast.AnnAssign) and node.value and isinstance(node.target, ast.Name):
            yield node.target.id
        elif isinstance(node, ast.Assign):
            yield from (target.id for target in node.targets if isinstance(target, ast.Name))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from (alias.asname or alias.name for alias in node.names)
        elif isinstance(node, ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.If):
            yield from bound_names(node.body)


def annotations(body):
    for node in body:
        if isinstance(node, ast.AnnAssign):
            yield node.annotation
        elif isinstance(node, FUNCTIONS):
            arguments = (each for each in ast.walk(node.args) if isinstance(each, ast.arg))
            yield from filter(None, [node.returns, *(argument.annotation for argument in arguments)])


def hidden_names(source):
    """Each name in an annotation that means a member of the class, where a global was meant."""
    module = ast.parse(source)
    outer = {*dir(builtins), *bound_names(module.body)}
    for cls in (node for node in ast.walk(module) if isinstance(node, ast.ClassDef)):
        hiding = outer & set(bound_names(cls.body))
        for annotation in annotations(cls.body):
            for node in ast.walk(annotation):
                if isinstance(node, ast.Name) and node.id in hiding:
                    yield f"{node.lineno}: {cls.name}.{node.id}"


def test_a_hidden_builtin_or_import_is_found():
    source = """
from datetime import date
class Api:
    date: date | None = None
    def keys(self, *among: list[str]) -> dict: ...
    def list(self) -> builtins.list[str]: ...
"""
    assert list(hidden_names(source)) == ["4: Api.date", "5: Api.list"]


def test_no_member_hides_a_name_that_an_annotation_of_its_class_uses():
    files = Path(guida_cli.__file__).parent.rglob("*.py")
    assert [f"{file}:{found}" for file in files for found in hidden_names(file.read_text())] == []
