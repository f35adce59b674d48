"""The `reviews` of queues.json: queues that a person decides, and the actions to choose from."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from guida_cli.config.browser import BrowserOptions, Layout
from guida_cli.config.durations import Duration
from guida_cli.config.names import check_queue_name
from guida_cli.errors import UsageError

MAX_TABS = 9
_TAKEN_KEYS = {"u": "undoes", "q": "quits"}

Effect = Literal["commit", "abort", "move", "script"]


class Forward(Struct, frozen=True, forbid_unknown_fields=True):
    """Hands the item to another queue, or to a script."""

    move: Annotated[str | None, Meta(description="The queue that gets the item.")] = None
    again: Annotated[bool, Meta(description="Move it even if that queue has finished its key.")] = False
    script: Annotated[str | None, Meta(description="A .js or .py file that gives the verdict.")] = None

    def __post_init__(self) -> None:
        if (self.move is None) == (self.script is None):
            raise ValueError('give either "move", with a queue, or "script", with a file')
        if self.move is not None:
            _check_queue(self.move)
        elif self.again:
            raise ValueError('"again" goes with "move", not with "script"')


class Action(Struct, frozen=True, forbid_unknown_fields=True):
    key: Annotated[str, Meta(description="The shortcut: one letter or digit, other than u and q.")]
    label: Annotated[str, Meta(min_length=1, max_length=40, description="The button's text.")]
    then: Annotated[
        Literal["commit", "abort"] | Forward,
        Meta(description="`abort` makes the item a dead letter, with no retry."),
    ]

    def __post_init__(self) -> None:
        if not (len(self.key) == 1 and self.key.isalnum()):
            raise ValueError(f"a key is one letter or digit, not {self.key!r:.40}")
        if self.key in _TAKEN_KEYS:
            raise ValueError(f'the key "{self.key}" {_TAKEN_KEYS[self.key]}; choose another')
        if not self.label.isprintable():
            raise ValueError(f"a label is one line of printable text, not {self.label!r}")

    @property
    def effect(self) -> Effect:
        if isinstance(self.then, Forward):
            return "script" if self.then.move is None else "move"
        return self.then

    @property
    def move(self) -> Forward | None:
        return self.then if isinstance(self.then, Forward) and self.then.move else None

    @property
    def target(self) -> str | None:
        """The queue or the script that gets the item."""
        return self.then.move or self.then.script if isinstance(self.then, Forward) else None


class ReviewConfig(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    """A queue whose items a person decides, with `guida review`."""

    queue: Annotated[str, Meta(description="The queue to review.")]
    actions: Annotated[tuple[Action, ...], Meta(min_length=1)]
    url_field: Annotated[str, Meta(description="The payload's field that names the item's page.")] = "url"
    tabs: Annotated[int, Meta(ge=1, le=MAX_TABS, description="Items that a reviewer holds at once.")] = 3
    layout: Annotated[Layout | None, Meta(description="Tiles the pages, which otherwise stack.")] = None
    undo_window: Annotated[
        Duration, Meta(description="How long a moved item waits, so that the move can be undone.")
    ] = field(default_factory=lambda: Duration(10))
    timeout: Annotated[Duration, Meta(description="The most time for an action's script.")] = field(
        default_factory=lambda: Duration(120)
    )
    browser: BrowserOptions = BrowserOptions()

    def __post_init__(self) -> None:
        _check_queue(self.queue)
        if not self.timeout:
            raise ValueError("timeout must be more than 0")
        keys = [action.key for action in self.actions]
        for action in self.actions:
            if keys.count(action.key) > 1:
                raise ValueError(f'two actions have the key "{action.key}"')
            if action.effect == "move" and action.target == self.queue:
                raise ValueError(f'"{action.label}" moves items to "{self.queue}", where they are already')

    @property
    def scripts(self) -> list[str]:
        return [str(action.target) for action in self.actions if action.effect == "script"]


def _check_queue(name: str) -> None:
    try:
        check_queue_name(name)
    except UsageError as error:
        raise ValueError(error) from None
