"""The `notify` tables of `schedules.toml`."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct, field

from guida_cli.config.durations import Duration
from guida_cli.config.feeds import Text

Event = Literal[
    "failure",
    "timeout",
    "interrupted",
    "missed",
    "stopped",
    "unknown",
    "held",
    "dead-letters",
    "recovery",
    "success",
]
ALL_BUT_SUCCESS: tuple[Event, ...] = get_args(Event)[:-1]


class NotifierConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where alerts go."""

    webhook: Annotated[Text | None, Meta(description="A URL that gets each alert as a JSON POST.")] = None
    url: Annotated[Text | None, Meta(description="An Apprise URL, for mail, Slack, Teams and others.")] = None
    command: Annotated[
        Annotated[tuple[Text, ...], Meta(min_length=1)] | None,
        Meta(description="A program and its arguments. It gets the JSON on standard input."),
    ] = None
    on: Annotated[tuple[Event, ...], Meta(description="What it hears of.")] = ALL_BUT_SUCCESS
    timeout: Annotated[Duration, Meta(description="The most time for one message.")] = field(
        default_factory=lambda: Duration(10)
    )

    def __post_init__(self) -> None:
        if sum(way is not None for way in (self.webhook, self.url, self.command)) != 1:
            raise ValueError('a notifier needs just one of "webhook", "url" and "command"')
        if not self.timeout:
            raise ValueError("timeout must be more than 0")


Notifiers = dict[str, NotifierConfig | str]
"""By name. For one that is declared wrongly, what is wrong: its alerts wait until that is mended."""
