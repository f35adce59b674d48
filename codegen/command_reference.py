"""The reference of the commands, from their own help."""

import inspect
from collections.abc import Iterator
from typing import Any

import typer

from codegen import markdown
from guida_cli.cli.main import COMMANDS, app


def text() -> str:
    contents = [(markdown.link(f"guida {name}"), summary) for name, (_, _, summary) in COMMANDS.items()]
    root, *others = commands()
    return markdown.page(
        [
            "# Commands",
            "`guida COMMAND --help` prints the same. These options come before the command:",
            _parameters(root),
            markdown.table(["Command", "For"], contents),
            *(block for context in others for block in _section(context)),
        ]
    )


def commands(context: Any = None) -> Iterator[Any]:
    """Yields the click context of `guida`, and of each group and command under it."""
    context = context or typer.Context(typer.main.get_command(app), info_name="guida")
    yield context
    if _is_group(context):
        for name in context.command.list_commands(context):
            command = context.command.get_command(context, name)
            if not command.hidden:
                yield from commands(typer.Context(command, parent=context, info_name=name))


def _is_group(context: Any) -> bool:
    return isinstance(context.command, typer.core.TyperGroup)


def _section(context: Any) -> Iterator[str]:
    yield f"{'###' if context.parent.parent else '##'} {context.command_path}"
    yield inspect.cleandoc(context.command.help or "")
    if not _is_group(context):
        arguments = [_placeholder(one) for one in context.command.params if one.param_type_name == "argument"]
        yield markdown.fenced("text", " ".join([context.command_path, *arguments, "[OPTIONS]"]))
    yield _parameters(context)


def _parameters(context: Any) -> str:
    rows = [(f"`{_written(one)}`", _meaning(one)) for one in context.command.params if not one.hidden]
    return markdown.table(["Argument or option", "Meaning"], rows)


def _written(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return _placeholder(parameter)
    names = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {parameter.metavar or parameter.name.upper()}"


def _placeholder(argument: Any) -> str:
    name = argument.name.upper()
    return str(argument.metavar or (name if argument.required else f"[{name}]"))


def _meaning(parameter: Any) -> str:
    sentences = [parameter.help or ""]
    if parameter.type_descriptor.is_choice:
        sentences.append(
            f"One of {', '.join(f'`{choice}`' for choice in parameter.type_descriptor.choices)}."
        )
    if parameter.default and parameter.show_default:
        sentences.append(f"Default: `{parameter.default}`.")
    if parameter.envvar:
        sentences.append(f"Also `{parameter.envvar}`.")
    return " ".join(sentences)
