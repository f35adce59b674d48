"""The `servers` and `dispatchers` tables of `schedules.toml`."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field

from guida_cli.config.browser import BrowserOptions
from guida_cli.config.durations import Duration
from guida_cli.config.feeds import ListSource, Text

MAX_INSTANCES = 1000
MAX_BLOCK = 1000

Template = Literal["careful", "balanced", "agile"]
Rules = Literal["auto", "manual"]


class ServerConfig(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A target with limited room."""

    url: Annotated[
        str | None, Meta(description="Calls under this URL take an instance. A database, say, has none.")
    ] = None
    instances: Annotated[int, Meta(ge=1, le=MAX_INSTANCES, description="The most calls at once.")]
    refusals: Annotated[
        tuple[Annotated[int, Meta(ge=500, le=599)], ...],
        Meta(
            description="Statuses, such as 503, that this server gives only to a request that it has not acted on."
        ),
    ] = ()

    def __post_init__(self) -> None:
        if self.url is None:
            return
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("url must start with http:// or https:// and name a host")
        if parts.query or parts.fragment or parts.username:
            raise ValueError("url is a host and perhaps a path, with no user, query or fragment")


class DispatcherConfig(ListSource, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Hands a list out as independent child runs, a block at a time."""

    child: Annotated[Text, Meta(description="A .js or .py file. Its g.input is the mapped record.")]
    block: Annotated[int, Meta(ge=1, le=MAX_BLOCK, description="Children in a block.")] = 10
    pause: Annotated[Duration, Meta(description="The time from one block to the next.")] = field(
        default_factory=lambda: Duration(1)
    )
    pause_timeout: Annotated[Duration, Meta(description="A pause this long stops the dispatch.")] = field(
        default_factory=lambda: Duration(120)
    )
    template: Annotated[
        Template, Meta(description="How much of a server is left to others, and how fast the pace steps.")
    ] = "balanced"
    rules: Annotated[Rules, Meta(description="`manual` turns the regulator off.")] = "auto"
    log: Annotated[Literal["failures", "all"], Meta(description="Whose tasks are kept.")] = "failures"
    timeout: Annotated[
        Duration, Meta(description="The most time for a child, not counting its waits for a server.")
    ] = field(default_factory=lambda: Duration(120))
    max_running: Annotated[
        int, Meta(ge=1, le=MAX_BLOCK, description="The most children at once, waiting ones included.")
    ] = 100
    tick: Annotated[Duration, Meta(description="The time between two looks of the regulator.")] = field(
        default_factory=lambda: Duration(5)
    )
    stop_after: Annotated[
        int, Meta(ge=0, description="Failures in a row with one cause that stop a dispatch. 0 never does.")
    ] = 50
    browser: BrowserOptions = BrowserOptions()

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, least in {"pause": 0.001, "pause_timeout": 0.1, "timeout": 0.001, "tick": 0.1}.items():
            if getattr(self, name) < least:
                raise ValueError(f"{name} must be at least {least:g}s")
