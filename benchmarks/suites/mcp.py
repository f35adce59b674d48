"""How long MCP calls take on a small and a large store, from the SDK's client over stdio and back."""

import asyncio
import statistics
import time
from argparse import ArgumentParser, Namespace
from typing import Any

from mcp import Client, StdioServerParameters

from benchmarks import report
from benchmarks.measure import BenchmarkError, measure
from benchmarks.workspace import Workspace, temporary_workspace

SCRIPT = """
async def main(g):
    n = g.input["n"]
    if n % 10 == 0:
        return g.queue.abort(None, f"HTTP 500 from {g.input['url']}", retry=False)
    g.store.put("out", n, {"url": g.input["url"], "title": f"Product {n}"})
    g.queue.commit()
"""
STARTING = "Start, until the tools are listed"


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--items",
        type=int,
        nargs="+",
        default=[1000, 1_000_000],
        help="the stores' sizes: that many items are pending, and as many are finished, a tenth of them dead",
    )
    parser.add_argument(
        "--calls", type=int, default=15, help="calls of each kind, of which the median counts"
    )


def run(options: Namespace) -> None:
    columns = {}
    for items in options.items:
        with temporary_workspace() as workspace:
            report.progress(f"Filling a store with {items:,} items")
            fill(workspace, items)
            columns[f"{items:,} items"] = asyncio.run(time_calls(workspace, items, options.calls))
    rows = [
        {"Call": call, **{size: f"{1000 * seconds[call]:,.1f}" for size, seconds in columns.items()}}
        for call in next(iter(columns.values()))
    ]
    report.print_table("Milliseconds a call", rows)


def fill(workspace: Workspace, items: int) -> None:
    workspace.write("work.py", SCRIPT)
    workspace.write_json(
        "queues.json", {"pools": [{"queue": "q", "script": "work.py", "concurrency": 64, "throttle": 0}]}
    )
    file = workspace.write_json_lines(
        "items.jsonl", ({"n": n, "url": f"https://example.com/{n}"} for n in range(items))
    )
    enqueue = workspace.guida("enqueue", "q", "--file", file)
    measure(enqueue)
    # The dead letters are meant, and make the command exit with 1.
    measure(
        ["sh", "-c", '"$@" 2>/dev/null; [ $? = 1 ]', "sh", *workspace.guida("workers", "start", "--drain")]
    )
    measure(enqueue)


def calls_on(items: int) -> dict[str, tuple[str, dict[str, Any]]]:
    queue, collection = {"queue": "q"}, {"collection": "out"}
    return {
        "list_queues": ("list_queues", {}),
        "get_pool_status": ("get_pool_status", {}),
        "list_items": ("list_items", queue),
        "enqueue, 100 URLs": (
            "enqueue",
            {**queue, "items": [f"https://example.com/new/{n}" for n in range(100)]},
        ),
        "get_result": ("get_result", {**collection, "key": "1"}),
        "list_results": ("list_results", collection),
        "list_results, half way in": ("list_results", {**collection, "offset": items // 2}),
        "list_collections": ("list_collections", {}),
        "search_results, no match": ("search_results", {**collection, "text": "nowhere"}),
        "list_dead_letters": ("list_dead_letters", queue),
        "list_dead_letter_causes": ("list_dead_letter_causes", queue),
        "list_tasks, failed": ("list_tasks", {"status": "failed"}),
    }


async def time_calls(workspace: Workspace, items: int, times: int) -> dict[str, float]:
    command, *arguments = map(str, workspace.guida("mcp"))
    started = time.perf_counter()
    async with Client(StdioServerParameters(command=command, args=arguments)) as client:
        await client.list_tools()
        seconds = {STARTING: time.perf_counter() - started}
        for label, call in calls_on(items).items():
            seconds[label] = statistics.median([await time_call(client, *call) for _ in range(times)])
    return seconds


async def time_call(client: Client, tool: str, arguments: dict[str, Any]) -> float:
    started = time.perf_counter()
    result = await client.call_tool(tool, arguments)
    if result.is_error:
        raise BenchmarkError(f"{tool} failed: {result.content}")
    return time.perf_counter() - started
