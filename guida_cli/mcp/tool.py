"""A tool is a Struct of its arguments, whose docstring is what the client's model reads."""

import re
import time
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, TypeVar, get_type_hints

import msgspec
from mcp import types
from msgspec import Meta, Struct

from guida_cli.mcp import replies
from guida_cli.mcp.replies import Page
from guida_cli.operations.work import forgetting
from guida_cli.operations.workspace import Workspace

T = TypeVar("T")

_POLL_SECONDS = 0.1
_ANY_VALUE = {"description": "Any JSON value."}

Id = Annotated[int, Meta(ge=0, lt=2**53)]
Offset = Annotated[int, Meta(ge=0, lt=2**53, description="The nextOffset of the previous answer.")]
Queue = Annotated[str, Meta(description="A queue's name, as list_queues gives it.")]
# Clients commonly give a call up after a minute.
WaitSeconds = Annotated[float, Meta(ge=0, le=50, description="The most seconds to wait. 0 answers at once.")]


class ToolHints(Struct, frozen=True):
    """What a tool may do. The first four fields are MCP's hints, as its specification defines them."""

    read_only: bool = False
    destructive: bool = False
    """False promises that the tool performs only additive updates."""
    idempotent: bool = False
    open_world: bool = False
    guarded: bool = False
    """The tool is offered only with --allow-destructive."""


READS = ToolHints(read_only=True, idempotent=True)
CONTROLS = ToolHints(idempotent=True)
"""It adds a hold."""
RUNS = ToolHints(destructive=True, open_world=True)
"""It makes the workspace's scripts run, which may overwrite results, and charge or delete in other systems."""
DESTROYS = ToolHints(destructive=True, idempotent=True, guarded=True)
RUNS_AT_A_RISK = ToolHints(destructive=True, open_world=True, guarded=True)


class Tool(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="camel"):
    effect: ClassVar[ToolHints]

    def run(self, workspace: Workspace) -> Struct:
        raise NotImplementedError


class Paged(Tool, frozen=True, kw_only=True):
    effect = READS

    limit: Annotated[int, Meta(ge=1, le=200, description="The most entries. Large ones come fewer.")] = 20
    offset: Offset = 0

    def page(self, read: Callable[[int, int], Sequence[T]]) -> Page[T]:
        """Returns one page. `read` takes a limit and an offset."""
        return Page.of(read(self.limit + 1, self.offset), self.limit, self.offset)

    def page_of_first(self, read: Callable[[int], Sequence[T]]) -> Page[T]:
        """Returns one page, for a `read` that takes only a limit."""
        return self.page(lambda limit, offset: read(offset + limit)[offset:][:limit])

    def page_of_all(self, entries: Sequence[T]) -> Page[T]:
        return self.page_of_first(lambda _: entries)


class Changed(Struct, frozen=True):
    """How many things the call concerned."""

    count: int


def poll(read: Callable[[], T], is_over: Callable[[T], bool], seconds: float) -> T:
    """Polls `read` until `is_over` accepts its result or the time runs out. Returns the last result."""
    deadline = time.monotonic() + seconds
    while not is_over(reading := read()) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return reading


def name_of(tool: type[Tool]) -> str:
    return "_".join(_words(tool))


def described(tool: type[Tool]) -> types.Tool:
    arguments, answer = _schema(tool), _schema(get_type_hints(tool.run)["return"])
    answer["properties"] |= replies.EXTRA_PROPERTIES
    return types.Tool(
        name=name_of(tool),
        title=" ".join(_words(tool)).capitalize(),
        description=" ".join(arguments.pop("description").split()),
        input_schema=arguments,
        output_schema=answer,
        annotations=types.ToolAnnotations(
            read_only_hint=tool.effect.read_only,
            destructive_hint=tool.effect.destructive,
            idempotent_hint=tool.effect.idempotent,
            open_world_hint=tool.effect.open_world,
        ),
    )


def _words(tool: type[Tool]) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z][a-z]*", tool.__name__)]


def _schema(model: Any) -> dict[str, Any]:
    """Returns a model's JSON schema with an object at the root, as MCP requires. msgspec puts a reference there."""
    (reference,), definitions = msgspec.json.schema_components([model], schema_hook=lambda _: _ANY_VALUE)
    root = definitions.pop(reference["$ref"].rpartition("/")[2])
    del root["title"]
    return {**root, "$defs": definitions} if definitions else root


Yes = Annotated[
    bool,
    Meta(description="Go on even if that forgets the keys of items that had an effect. Ask the user first."),
]


def confirming(yes: bool) -> forgetting.Confirm:
    return forgetting.unless(yes, "if the user agrees, call again with yes")
