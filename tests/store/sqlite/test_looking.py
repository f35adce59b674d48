"""Whatever only looks goes on while the write lock is held, even when a dead process has left work to tidy."""

import json
import signal
import subprocess
import sys

import pytest
from msgspec.structs import fields

from guida_cli.console.views import TABS
from guida_cli.mcp.server import Toolbox
from guida_cli.mcp.tool import name_of
from guida_cli.mcp.tools import TOOLS
from guida_cli.operations.dispatch import dispatches
from guida_cli.operations.schedules import schedules
from guida_cli.operations.work import queues
from guida_cli.rules.envelopes import ledger_id
from guida_cli.store import processes
from tests.harness import PATIENCE, both_stores, until

WORK = """
async def main(g):
    import asyncio
    data = g.input.get("payload", g.input)
    if data["n"] == 1:
        raise ValueError("no")
    if data["n"] == 2:
        g.store.put("out", "k", 1)
        return g.queue.commit()
    await asyncio.sleep(600)
"""
SCHEDULES = """
[tasks.nightly]
process = "wait.py"
every = "1h"

[dispatchers.charge]
child = "wait.py"
source = "records.json"
"""
COMMANDS = """
queue list; queue show q; queue peek q; queue peek q --state dead; dead-letter list q; dead-letter show 1
store list; store list out; store get out k; store search out k; store export out; tasks list; tasks show 1
workers status; ledger runs; ledger items; ledger show flow 1; ledger reconcile; metrics; check
schedule list; schedule next nightly; schedule test nightly; schedule history; db backup copy.db
dispatch status; dispatch status charge; dispatch monitor charge; dispatch failures charge
store changes out; dispatch preview charge; dispatch profile show charge; alerts; report; find k
"""
# One process for them all, since starting Python is most of a command's time.
RUN_ALL = """
import json, sys
from guida_cli.cli.main import app
for line in json.loads(sys.argv[1]):
    print(line, file=sys.stderr, flush=True)
    assert app(line.split(), standalone_mode=False) in (None, 0, 3)
"""


@pytest.fixture
def crashed(project):
    """A killed process has left an item, a scheduled run and a dispatch in flight."""
    project.pool("work.py", WORK, maxRetries=0, concurrency=1)
    project.write("wait.py", "import asyncio\nasync def main(g):\n    await asyncio.sleep(600)")
    project.write("records.json", "[1, 2]")
    project.write("schedules.toml", SCHEDULES)
    project.enqueue([{"n": n} for n in range(1, 5)], "--workflow", "flow", "--key", "n", "--new-pass")
    commands = ("workers start", "schedule run nightly", "dispatch start charge")
    started = [project.start(*command.split()) for command in commands]
    here = project.workspace
    until(lambda: project.counts().done and project.counts().in_flight)
    until(lambda: schedules.status(here)[0].state == "running")
    until(lambda: any(one.running for one in dispatches.overview(here).dispatches))
    # Or one that is still alive may settle the work of the first.
    for process in started:
        process.send_signal(signal.SIGSTOP)
    for process in started:
        process.kill()
        process.wait()
    project.enqueue([{"n": 5}], "--delay", "1ms")


def call_every_reading_tool(workspace):
    values = {"queue": "q", "collection": "out", "key": "k", "name": "nightly", "text": "k", "run_id": 1}
    values["kind"] = "new"
    special = {
        "get_ledger_item": {"id": ledger_id("flow", "1")},
        "list_outcomes": {"name": "q"},
    }
    toolbox = Toolbox(workspace, destructive=False)
    for tool in [tool for tool in TOOLS if tool.effect.read_only]:
        given = values | {"id": "charge" if "dispatch" in name_of(tool) else 1}
        arguments = {field.encode_name: given.get(field.name) for field in fields(tool) if field.required}
        result = toolbox._call(tool, special.get(name_of(tool), arguments))
        assert not result.is_error, (name_of(tool), result.content)


@both_stores
async def test_nothing_that_only_looks_waits_for_a_writer(project, crashed, hold, store):
    holder = hold()
    lines = [line.strip() for line in COMMANDS.replace("\n", ";").split(";") if line.strip()]
    if store == "postgres":
        lines.remove("db backup copy.db")
    command = [sys.executable, "-c", RUN_ALL, json.dumps(lines)]
    done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0 and b"locked" not in done.stderr, done.stderr.decode()
    call_every_reading_tool(project.workspace)
    for name, view in TABS.items():
        # The alerts of the crash have yet to be written.
        assert view(project.workspace).read(10, 0) or name == "Alerts"
    waiting = queues.peek(project.workspace, "q", ["ready"], 10)
    assert [(item.id, item.state) for item in waiting] == [(4, "ready"), (7, "ready")]
    with project.reading() as tx:
        assert len(processes.leases(tx)) == 3

    holder.communicate()
    assert queues.counts(project.workspace)[0].in_flight == 0
    assert schedules.history(project.workspace, "nightly", 1)[0].status == "interrupted"
    assert dispatches.status(project.workspace, "charge").unknown
