"""`guida workers run-one --compare`."""

from collections.abc import Sequence
from typing import Any

from msgspec import UNSET

from guida_cli.cli import output
from guida_cli.cli.work import running
from guida_cli.cli.work.pool_commands import leave_without_an_item
from guida_cli.config.queues import PoolConfig
from guida_cli.engine.pools.compare import Comparison, compare
from guida_cli.formats.jsontext import dumps
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.crawls.differences import RenderDifference

_MOST_SHOWN = 20
_EXIT_CODES = {True: 0, False: 1, None: 3}


def run(workspace: Workspace, pool: PoolConfig, *, headed: bool, grace: float, json: bool) -> None:
    process = running.new_process(workspace, headed=headed, grace=grace)
    comparison = process.run(lambda engine: compare(engine.runtime, engine.executor, pool))
    if comparison is None:
        leave_without_an_item(process, pool, json=json)
    if json:
        output.as_json(comparison)
    else:
        _show(comparison, pool)
    process.exit(_EXIT_CODES[comparison.can_switch])


def _show(comparison: Comparison, pool: PoolConfig) -> None:
    _table("Would be written", comparison.differences)
    _table("Read from the page", comparison.page_differences)
    _table("Varies from run to run", comparison.varying)
    for request in comparison.withheld:
        output.say(f"Not sent, and answered with an empty 200: {request}")
    runs = ", ".join(f"{run.render} (task {run.task_id})" for run in comparison.runs)
    output.say(f"Item {comparison.item_id} is as it was. Runs: {runs}.")
    verdict, style = {
        True: (f'Going by this item, {pool.queue} can switch to "render": "http"', "green"),
        False: (f"{pool.queue} needs the browser", "red"),
        None: (f"This item cannot show whether {pool.queue} can switch", "yellow"),
    }[comparison.can_switch]
    output.say(f"{verdict}: {comparison.reason}.", style)


def _table(title: str, differences: Sequence[RenderDifference]) -> None:
    if differences:
        rows = [(one.where, _shown(one.browser), _shown(one.http)) for one in differences[:_MOST_SHOWN]]
        output.table((title, "browser", "http"), rows)
        if len(differences) > _MOST_SHOWN:
            output.say(f"and {len(differences) - _MOST_SHOWN:,} more, which --json lists")
        output.say()


def _shown(value: Any) -> str:
    return "(nothing)" if value is UNSET else dumps(value)
