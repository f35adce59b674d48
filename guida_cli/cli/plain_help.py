"""Help in plain words. Typer's own shows Python's types, as in `<list[int]> [0<=x<=9223372036854775807]`."""

from functools import partial
from typing import Any


def attach(command: Any) -> None:
    """To a command, and to those under it."""
    command.format_help = partial(_format_help, command, command.format_help)
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            parameter.get_usage_pieces = partial(_usage_of, parameter)
    for subcommand in getattr(command, "commands", {}).values():
        attach(subcommand)


def hide_types(command: Any, ctx: Any) -> None:
    """Only for help, since the parameters lose their limits. A value that is out of range is still told them."""
    for parameter in command.get_params(ctx):
        parameter.min = parameter.max = None
        parameter.display_type_rich = partial(_value_of, parameter)


def _format_help(command: Any, format_help: Any, ctx: Any, formatter: Any) -> None:
    hide_types(command, ctx)
    format_help(ctx, formatter)


def _value_of(parameter: Any, ctx: Any) -> str | None:
    choices = "|".join(map(str, parameter.type_descriptor.choices or ())) or None
    if parameter.param_type_name == "argument":
        return choices
    return None if parameter.is_flag else parameter.metavar or choices or parameter.name.strip("_").upper()


def _usage_of(argument: Any, ctx: Any) -> list[str]:
    name = argument.metavar or argument.name.upper()
    return [name if argument.required or name.startswith("[") else f"[{name}]"]
