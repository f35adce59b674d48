"""What the server refuses, and how it behaves on the wire."""

import json
import re
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator
from mcp import MCPError

from guida_cli.mcp.tool import name_of
from guida_cli.mcp.tools import TOOLS
from tests.harness import GUIDA, REPOSITORY

GUARDED = {
    "accept_pass",
    "remove_items",
    "clear_queue",
    "clear_collection",
    "purge_dead_letters",
    "cancel_task",
    "repair_ledger",
    "discard_dispatch",
    "redo_dispatch_with_unknown",
    "resolve_dispatch_records",
    "resolve_batch_records",
    "resolve_dead_letters",
    "resume_all_dispatches",
}


async def test_destructive_tools_are_off_unless_enabled(project, connect):
    project.pool("a.py", "def main(g):\n    g.store.put('out', 1, 1)\n    g.queue.abort(retry=False)")
    project.enqueue([1])
    project.drain(code=1)
    project.enqueue([{"k": "a"}, {"k": "b"}, {"k": "c"}], "--key", "k")
    async with connect() as call:
        safe = {tool.name for tool in (await call.client.list_tools()).tools}
        for name in GUARDED:
            assert "--allow-destructive" in await call.refusal(name, queue="q")
    assert (project.counts().pending, project.counts().dead) == (3, 1)

    async with connect("--allow-destructive") as call:
        tools = (await call.client.list_tools()).tools
        assert {tool.name for tool in tools} - safe == GUARDED
        hints = {tool.name: tool.annotations for tool in tools}
        additive = {name for name, one in hints.items() if not (one.read_only_hint or one.destructive_hint)}
        assert additive == {"hold_items", "hold_ledger_run", "suspend_all_dispatches"}
        for name in ("start_dispatch", "redo_dispatch", "run_schedule", "enqueue", "repair_ledger"):
            assert hints[name].open_world_hint and not hints[name].idempotent_hint
        for tool in tools:
            Draft202012Validator.check_schema(tool.input_schema)
            assert tool.description.endswith(".")
            assert tool.input_schema["type"] == tool.output_schema["type"] == "object"
        assert "say which" in await call.refusal("remove_items", queue="q")
        assert "say which" in await call.refusal("purge_dead_letters", queue="q", match="")
        assert await call("remove_items", queue="q", key="a") == {"count": 1}
        assert await call("clear_queue", queue="q") == {"count": 2}
        assert await call("purge_dead_letters", queue="q", all=True) == {"count": 1}
        assert await call("clear_collection", collection="out") == {"count": 1}


async def test_bad_arguments_are_named_and_change_nothing(project, connect):
    project.pool("a.py", "", queue="pages")
    async with connect() as call:
        for tool, arguments, words in [
            ("enqueue", {"queue": "page", "items": [{}]}, 'did you mean "pages"'),
            ("enqueue", {"queue": "pages", "items": [{}, "example.com"]}, "items[1] is neither JSON nor"),
            ("enqueue", {"queue": "pages", "items": [{"a": 1}, {}], "key": "a"}, "items[1]: "),
            ("enqueue", {"queue": "pages", "items": [{}], "groupby": "a"}, 'did you mean "groupBy"'),
            ("enqueue", {"queue": "pages", "items": ["[" * 500 + "]" * 500]}, "items[0]: the data is nested"),
            ("start_pools", {"queues": ["a.py"]}, "no pool for the queue"),
            ("start_pools", {"script": "a.py"}, 'unknown key "script"'),
            ("list_items", {"queue": "pages", "limit": 10**6}, "limit: expected a whole number <= 200"),
            ("list_results", {"collection": "out"}, "has no results"),
            ("get_item", {"id": 2**64}, "id: "),
            ("get_task", {}, 'the key "id" is missing'),
            ("run_schedule", {"name": "a.py"}, "there is no schedules.toml"),
            ("start_dispatch", {"name": "a.py"}, "no dispatcher"),
        ]:
            assert words in await call.refusal(tool, **arguments)
        assert project.counts("pages").pending == 0
        with pytest.raises(MCPError, match='did you mean "enqueue"'):
            await call("enque")


async def test_config_edits_are_seen_without_a_restart(project, connect):
    project.pool("a.py", "")
    async with connect() as call:
        assert [pool["queue"] for pool in await call.every("get_pool_status")] == ["q"]
        project.write("queues.json", "{")
        assert "queues.json, line 1" in await call.refusal("get_pool_status")
        project.pool("a.py", "", queue="new")
        assert [pool["queue"] for pool in await call.every("get_pool_status")] == ["new"]


def test_only_protocol_goes_to_standard_output(project):
    project.pool("a.py", "print('loading')\ndef main(g):\n    print('noise')\n    g.queue.commit()")
    project.enqueue([1])
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    requests = [
        ("initialize", hello),
        ("tools/call", {"name": "start_pools"}),
        ("tools/call", {"name": "get_pool_status", "arguments": {"waitSeconds": 50}}),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*GUIDA, "mcp"], cwd=project.root, env=project.env, **pipes) as server:
        for id, (method, params) in enumerate(requests):
            request = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            reply = json.loads(server.stdout.readline())
            assert (reply["id"], reply["result"].get("isError", False)) == (id, False)
        assert (server.communicate()[0], server.returncode) == ("", 0)
    assert project.counts().done == 1


def test_a_missing_workspace_or_extra_is_explained(project):
    refused = project.guida("mcp", code=2)
    assert (refused.stdout, "guida -w DIR" in refused.stderr) == ("", True)
    without = "import sys; sys.modules['mcp'] = None; from guida_cli.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", without, "mcp"], cwd=project.root, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert "pip install '.[mcp]'" in done.stderr


def test_the_manual_lists_each_tool_in_its_column():
    manual = (REPOSITORY / "docs/mcp.md").read_text("utf-8")
    rows = [line.split("|")[2:5] for line in manual.splitlines() if line.count("|") == 5][2:]
    listed = {
        name: column for row in rows for column, cell in enumerate(row) for name in re.findall(r"\w+", cell)
    }
    assert listed == {
        name_of(tool): 0 if tool.effect.read_only else 2 if tool.effect.guarded else 1 for tool in TOOLS
    }
