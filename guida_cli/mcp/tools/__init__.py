"""Every tool, in the order that clients list them."""

from guida_cli.mcp.tool import Tool
from guida_cli.mcp.tools import (
    crawls,
    dead_letters,
    dispatches,
    ledger,
    overview,
    pools,
    queues,
    results,
    schedules,
    tasks,
)

TOOLS: list[type[Tool]] = [
    member
    for module in (
        queues,
        pools,
        crawls,
        results,
        dead_letters,
        tasks,
        ledger,
        schedules,
        dispatches,
        overview,
    )
    for member in vars(module).values()
    if isinstance(member, type) and issubclass(member, Tool) and member.__module__ == module.__name__
    if "run" in vars(member)
]
