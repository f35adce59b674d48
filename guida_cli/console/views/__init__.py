"""The console's views, and the tabs that lead to them."""

from collections.abc import Callable
from typing import Any

from guida_cli.console.view import View
from guida_cli.console.views import alerts, dispatches, ledger, pools, queues, results, schedules, tasks
from guida_cli.operations.workspace import Workspace

TABS: dict[str, Callable[[Workspace], View[Any]]] = {
    "Queues": queues.Queues,
    "Pools": pools.Pools,
    "Tasks": tasks.Tasks,
    "Ledger": ledger.LedgerRunsView,
    "Schedules": schedules.SchedulesView,
    "Dispatches": dispatches.Dispatches,
    "Results": results.Collections,
    "Alerts": alerts.Alerts,
}
