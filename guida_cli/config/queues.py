"""`queues.json`: the workspace's pools and reviews."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field, structs

from guida_cli.config.browser import BrowserOptions, Layout
from guida_cli.config.crawls import CrawlConfig
from guida_cli.config.durations import Duration
from guida_cli.config.forms import FormConfig
from guida_cli.config.names import check_queue_name
from guida_cli.config.reviews import ReviewConfig
from guida_cli.config.validation import convert
from guida_cli.errors import UsageError

FILE_NAME = "queues.json"
MAX_CONCURRENCY = 1000
MAX_RETRIES = 1_000_000
NO_WORK = 'the key "script" is missing; a pool needs that, a "form" or a "crawl"'
_UNUSABLE = re.compile("[\0\ud800-\udfff]")

PerMinute = Annotated[float, Meta(ge=0)]


class Rate(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    requests_per_minute: PerMinute


class PoolConfig(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    """Workers that run one script on each item of one queue."""

    queue: Annotated[str, Meta(description="The queue to work.")]
    script: Annotated[str, Meta(description="A .js or .py file, relative to the workspace.")] = ""
    concurrency: Annotated[
        int, Meta(ge=1, le=MAX_CONCURRENCY, description="Workers, each with its own tab.")
    ] = 1
    throttle: Annotated[
        PerMinute | Rate | None,
        Meta(
            description="Most checkouts a minute for each worker. 0 is no limit. It is 60, or 0 for a form."
        ),
    ] = None
    layout: Annotated[Layout | None, Meta(description="How windows tile the screen under --headed.")] = None
    clear_tabs: Annotated[bool, Meta(description="First close the tabs that no pool is using.")] = False
    requires_workflow_envelope: Annotated[
        bool, Meta(description="Dead-letter, unrun, an item that has no workflow envelope.")
    ] = False
    max_retries: Annotated[int, Meta(ge=0, le=MAX_RETRIES, description="Retries after the first try.")] = 3
    retry_delay: Annotated[Duration, Meta(description="The wait before the first retry. It doubles.")] = (
        field(default_factory=lambda: Duration(1))
    )
    idempotent: Annotated[
        bool,
        Meta(
            description="Its items may be run again even after they may have had an effect, "
            "as on a site that searches by POST."
        ),
    ] = False
    timeout: Annotated[Duration, Meta(description="The most time for one attempt.")] = field(
        default_factory=lambda: Duration(120)
    )
    dequeue: Annotated[
        Literal["fifo", "round-robin"], Meta(description="`round-robin` takes groups in turn.")
    ] = "fifo"
    group_cooldown: Annotated[
        Duration, Meta(description="The least time between two checkouts of one group.")
    ] = field(default_factory=Duration)
    host_concurrency: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_CONCURRENCY)] | None,
        Meta(description="Most requests to one host at once."),
    ] = None
    host_throttle: Annotated[
        PerMinute | Rate, Meta(description="Most requests a minute to one host. 0 is no limit.")
    ] = 0
    stop_after: Annotated[
        int, Meta(ge=0, description="Failures in a row with one cause that hold the pool. 0 never does.")
    ] = 50
    browser: BrowserOptions = BrowserOptions()
    crawl: CrawlConfig | None = None
    form: FormConfig | None = None

    def __post_init__(self) -> None:
        try:
            check_queue_name(self.queue)
        except UsageError as error:
            raise ValueError(error) from None
        if not self.timeout:
            raise ValueError("timeout must be more than 0")
        if self.form and (self.script or self.crawl):
            raise ValueError('a "form" is the pool\'s script, so it can have no "script" or "crawl" too')
        if self.form and self.browser.render != "browser":
            raise ValueError('a "form" needs the browser, so leave "render" out')
        # `guida inspect` signs in as a pool does, before that has its form.
        if not (self.script or self.crawl or self.form or self.browser.session_name):
            raise ValueError(NO_WORK)
        if self.crawl and self.browser.robots is None:
            structs.force_setattr(self, "browser", structs.replace(self.browser, robots=True))

    @property
    def work(self) -> str:
        """What it runs, as status and tasks name it."""
        return self.script or ("form" if self.form else "crawl")

    @property
    def per_minute(self) -> float:
        if self.throttle is None:
            # A form's worker waits for each row to be saved, as a person does.
            return 0 if self.form else 60
        return _per_minute(self.throttle)

    @property
    def per_minute_and_host(self) -> float:
        return _per_minute(self.host_throttle)


class QueuesConfig(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    """guida's queues.json."""

    schema: str | None = field(default=None, name="$schema")
    pools: tuple[PoolConfig, ...] = ()
    reviews: tuple[ReviewConfig, ...] = ()
    retention: Annotated[
        Duration, Meta(description="How long successful tasks and keyed records are kept.")
    ] = field(default_factory=lambda: Duration(7 * 86400))

    def __post_init__(self) -> None:
        if queue := _repeated(pool.queue for pool in self.pools):
            raise ValueError(f'two pools work the queue "{queue}"; keep one, and raise its concurrency')
        if queue := _repeated(review.queue for review in self.reviews):
            raise ValueError(f'two reviews decide the queue "{queue}"; keep one, with the actions of both')


def load_queues(path: Path) -> QueuesConfig:
    try:
        data = json.loads(path.read_bytes(), object_pairs_hook=_checked_object)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise UsageError(f"{path.name}, {place}: not valid JSON: {error.msg}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path.name}, line {line}: not UTF-8 text; save the file as UTF-8") from None
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path.name}: {error}") from None
    return convert(data, QueuesConfig, path.name)


def _per_minute(throttle: float | Rate) -> float:
    return throttle.requests_per_minute if isinstance(throttle, Rate) else throttle


def _checked_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if key := _repeated(key for key, _ in pairs):
        raise ValueError(f'the key "{key}" appears twice in one object')
    for key, value in pairs:
        if isinstance(value, str) and _UNUSABLE.search(value):
            raise ValueError(f'the value of "{key}" holds a NUL or half a surrogate pair; remove it')
    return dict(pairs)


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)
