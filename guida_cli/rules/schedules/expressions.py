"""Evaluates `${…}` in a task's input. An expression's result is data, and is never parsed again."""

import ast
import operator
import os
import re
import warnings
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from guida_cli import masking
from guida_cli.config import env_file
from guida_cli.config.durations import parse_duration
from guida_cli.config.validation import suggest
from guida_cli.formats.jsontext import dumps
from guida_cli.rules.schedules.zones import fixed_instant, zone_named

FUNCTIONS = ("now", "today", "time", "planned", "param", "env", "fechaHoy", "hora", "parametro")

_BODY = r"""(?:[^}'"]|'[^']*+'|"[^"]*+")*+"""
OWN_EXPRESSION = re.compile(rf"(\$\{{\s*(?:{'|'.join(FUNCTIONS)})\s*\({_BODY}\}})")
"""Matches an expression that calls one of guida's functions, and so cannot be meant for a shell."""
_PLACEHOLDER = re.compile(rf"\$\$\{{|\$\{{({_BODY})\}}|\$\{{")
_LONGEST = 500
_SYNTAX = (ast.Constant, ast.Call, ast.keyword, ast.UnaryOp, ast.BinOp)
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.USub: operator.neg, ast.UAdd: operator.pos}
_UNITS = ("years", "months", "weeks", "days", "hours", "minutes", "seconds")
_DIRECTIVE = re.compile(r"%(-?.?)", re.DOTALL)
_DIRECTIVES = {*"aAbBdfFGHIjmMpSTuUVwWyYzZ%", "-d", "-m", "-H", "-I"}
_REQUIRED = object()


class BadExpression(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


class Resolver:
    """Evaluates the expressions of one run, all at the same moment."""

    def __init__(
        self,
        parameters: Mapping[str, Any],
        zone: str | None,
        now: float,
        planned: float,
        missing: list[str] | None = None,
    ) -> None:
        """With `missing`, a variable that is not set is no error, and its name is added there."""
        self._missing = missing
        self._parameters = parameters
        self._zone = zone
        self._now = now
        self._planned = planned

    def resolve(self, value: Any, key: str) -> Any:
        """Evaluates every expression in a value. A text that is one whole expression takes that expression's type."""
        if isinstance(value, dict):
            return {name: self.resolve(inner, f"{key}.{name}") for name, inner in value.items()}
        if isinstance(value, list):
            return [self.resolve(inner, f"{key}[{index}]") for index, inner in enumerate(value)]
        if not isinstance(value, str):
            return value
        whole = _PLACEHOLDER.fullmatch(value)
        return self._value_of(whole, key) if whole else self.text(value, key)

    def text(self, text: str, key: str) -> str:
        def spelled(found: re.Match[str]) -> str:
            value = self._value_of(found, key)
            return value if isinstance(value, str) else dumps(value)

        return _PLACEHOLDER.sub(spelled, text)

    def _value_of(self, found: re.Match[str], key: str) -> Any:
        if found[0] == "$${":
            return "${"
        if found[1] is None:
            raise BadExpression(key, "a ${ or a quote in it is not closed; write $${ to mean the text ${")
        try:
            return self._evaluate(found[1].strip())
        except (ValueError, OverflowError) as error:
            raise BadExpression(key, f"{found[0]:.80}: {error}") from None

    def _evaluate(self, text: str) -> Any:
        from simpleeval import InvalidExpression, SimpleEval

        today = self._clock(self._now, "%Y-%m-%d", "days")
        time = self._clock(self._now, "%H:%M:%S", "seconds")
        now, planned = (self._clock(instant, None, "seconds") for instant in (self._now, self._planned))
        functions = (now, today, time, planned, self._param, self._env, today, time, self._param)
        evaluator = SimpleEval(_OPERATORS, dict(zip(FUNCTIONS, functions, strict=True)), names={})
        evaluator.nodes = {kind: evaluator.nodes[kind] for kind in _SYNTAX}
        try:
            return evaluator.eval(text, _parsed(text))
        except InvalidExpression:
            raise ValueError("an expression has only calls, quoted text, numbers, + and -") from None
        except RecursionError:
            raise ValueError("this is nested too deeply") from None
        except TypeError:
            raise ValueError("these values do not fit their function, or cannot be added up") from None

    def _param(self, name: str, default: Any = _REQUIRED) -> Any:
        value = self._parameters.get(name, default)
        if value is _REQUIRED:
            hint = suggest(str(name), self._parameters) or "; declare it under [parameters]"
            raise ValueError(f'there is no parameter "{name}"{hint}')
        return value

    def _env(self, name: str, default: Any = _REQUIRED) -> Any:
        if value := os.environ.get(name):
            masking.add(value, guessed=True)
            return value
        if default is not _REQUIRED:
            return default
        if self._missing is None:
            raise ValueError(env_file.not_set(name))
        self._missing.append(name)
        return ""

    def _clock(self, instant: float, usual_format: str | None, unit: str) -> Callable[..., str]:
        def read(*given: str | float, format: str | None = usual_format, **offsets: float) -> str:
            for value in given:
                if isinstance(value, str) and "%" in value:
                    format = value
                else:
                    for name, amount in _offsets(value, unit).items():
                        offsets[name] = offsets.get(name, 0) + amount
            return _formatted(
                _shifted(datetime.fromtimestamp(instant, zone_named(self._zone)), offsets), format
            )

        return read


@lru_cache(maxsize=1024)
def _parsed(text: str) -> ast.expr:
    if len(text) > _LONGEST:
        raise ValueError(f"an expression has at most {_LONGEST} characters")
    try:
        with warnings.catch_warnings(action="error"):
            tree = ast.parse(text, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError("this is not an expression; write a call such as today() or param('name')") from None
    called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node not in called:
            meant = (
                f"{node.id}()" if node.id in FUNCTIONS else f"param('{node.id}'), or '{node.id}' in quotes"
            )
            raise ValueError(f"a bare name means nothing; write {meant}")
        if isinstance(node, ast.Name) and node.id not in FUNCTIONS:
            raise ValueError(f'there is no function "{node.id}"{suggest(node.id, FUNCTIONS)}')
        if isinstance(node, ast.Attribute):
            raise ValueError("a value has no methods; give a format as in today('%d.%m.%Y')")
        if isinstance(node, ast.Constant) and not isinstance(node.value, str | int | float | None):
            raise ValueError("a value is quoted text or a number")
    return tree


def _offsets(given: str | float, unit: str) -> dict[str, float]:
    if not isinstance(given, str):
        return {unit: given}
    text = given.strip()
    sign, text = -1 if text.startswith("-") else 1, text[1:] if text.startswith(("+", "-")) else text
    try:
        seconds = sign * parse_duration(text)
    except ValueError:
        raise ValueError(
            f"{given!r:.40} is neither an offset such as '-1d' nor a format such as '%d.%m.%Y'"
        ) from None
    if text[-1] in "dw":
        return {"days": seconds / 86400}
    return {"seconds": seconds} if text[-1].isalpha() else {unit: seconds}


def _shifted(moment: datetime, offsets: dict[str, float]) -> datetime:
    """Adds offsets to a moment. Days and longer move the calendar; hours and shorter are elapsed time."""
    for name in offsets.keys() - _UNITS:
        raise ValueError(f'there is no option "{name}"{suggest(name, [*_UNITS, "format"])}')
    years, months, weeks, days, hours, minutes, seconds = (offsets.get(unit, 0) for unit in _UNITS)
    instant = moment.timestamp()
    if years or months or weeks or days:
        if years % 1 or months % 1:
            raise ValueError("years and months are whole numbers")
        year, month = divmod(int((moment.year + years) * 12 + moment.month - 1 + months), 12)
        first = moment.replace(year=year, month=month + 1, day=1, fold=0)
        last = (first + timedelta(31)).replace(day=1) - timedelta(1)
        instant = fixed_instant(first.replace(day=min(moment.day, last.day)) + timedelta(days, weeks=weeks))
    elapsed = timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return datetime.fromtimestamp(instant + elapsed.total_seconds(), moment.tzinfo)


def _formatted(moment: datetime, format: str | None) -> str:
    if format is None:
        return moment.isoformat(timespec="seconds")
    if not isinstance(format, str) or "%" not in format:
        raise ValueError(f"{format!r:.40} is not a format; write one such as '%d.%m.%Y %H:%M'")

    def field(found: re.Match[str]) -> str:
        # The C library's %s would take the time for the machine's own.
        if found[1] == "s":
            return str(int(moment.timestamp()))
        if found[1] not in _DIRECTIVES:
            raise ValueError(f"{found[0]!r} is not a field of a format; use %Y, %m, %d, %H, %M, %S and so on")
        return moment.strftime(found[0])

    return _DIRECTIVE.sub(field, format)
