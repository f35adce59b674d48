"""Imports a Python script, and finds its `main`."""

import ast
import atexit
import gc
import inspect
import sys
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, ModuleType
from typing import Any

from guida_cli.scripting.errors import SetupError, Source, describe

Main = Callable[[Any], Any]

_GUARD = "__guida_callee__"


class _CallsMain(BaseException):
    """Ends the import at the point where the file would call `main`."""


def import_main(source: Source, code: bytes) -> Main:
    atexit.unregister(gc.freeze)  # A script's files must be flushed at exit, even those in a cycle.
    # Last on the path, so that a script called queue.py cannot hide the standard library's.
    sys.path += [str(folder) for folder in (source.path.parent, source.root) if str(folder) not in sys.path]
    name = f"guida_script:{source.name}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(source.path)
    try:
        call_line = _execute(*_compile(code, module.__file__), module)
    except (Exception, SystemExit) as error:
        raise SetupError(describe(error, source).message) from None
    if call_line:
        raise SetupError(
            f"{source.name}:{call_line}: the file calls main while it is imported, and goes on afterwards. "
            "guida calls main for each run: remove this call, and move what follows into main"
        )
    main: Main = getattr(module, "main", None)  # type: ignore[assignment]
    if not _takes_g(main):
        raise SetupError(f"{source.name}: a script needs `async def main(g)` or `def main(g)`")
    return main


def _takes_g(main: Any) -> bool:
    # A signature takes longer to build than a small script takes to import.
    if inspect.isfunction(main) and (main.__code__.co_argcount, main.__code__.co_kwonlyargcount) == (1, 0):
        return True
    try:
        inspect.signature(main).bind(None)
    except (TypeError, ValueError):
        return False
    return True


@lru_cache(256)
def _compile(code: bytes, file: str) -> tuple[CodeType, int]:
    """Returns the file with each call of `main` guarded, and the line of its last statement."""
    tree = ast.parse(code, file)
    # The guard goes round the callee, so it acts before arguments such as `g` are looked up.
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "main":
            node.func = ast.copy_location(ast.Call(ast.Name(_GUARD, ast.Load()), [node.func], []), node.func)
    compiled = compile(ast.fix_missing_locations(tree), file, "exec", dont_inherit=True)
    return compiled, tree.body[-1].lineno if tree.body else 0


def _execute(compiled: CodeType, last_line: int, module: ModuleType) -> int | None:
    """Runs the top level, but not `main`. A call of it in the last statement is left to guida.

    Returns the line of an earlier statement that calls it, since the rest of the file has then not run.
    """
    namespace = vars(module)
    lines: list[int] = []

    def guard(callee: object) -> object:
        if callee is not namespace.get("main"):
            return callee
        frames = (one for one in reversed(inspect.stack(0)) if one.frame.f_globals is namespace)
        lines.append(next(frames).lineno)
        raise _CallsMain

    namespace[_GUARD] = guard
    try:
        exec(compiled, namespace)
    except BaseException:
        if not lines:
            raise
    finally:
        namespace[_GUARD] = lambda callee: callee
    return lines[0] if lines and lines[0] < last_line else None
