"""A request of JavaScript's own `fetch` is its execution's effect."""

import json
import socket

DISPATCHER = '[dispatchers.send]\nsource = "list.jsonl"\nchild = "send.js"\nkey = "name"\n'


def declare(project, script, records):
    project.write("send.js", script)
    project.write("list.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    project.write("schedules.toml", DISPATCHER)


def test_a_child_is_unknown_unless_its_request_only_read_or_was_turned_away(project, target):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{unused.getsockname()[1]}/"
        cases = {
            "created": ("POST", f"{target.url}/status/201", "unknown"),
            "lower case": ("put", f"{target.url}/status/500", "unknown"),
            "no answer": ("POST", f"{target.url}/hang-up", "unknown"),
            "redirected to a 404": ("POST", f"{target.url}/to?/status/404", "unknown"),
            "redirected to nobody": ("POST", f"{target.url}/to?{closed}", "unknown"),
            "declined": ("POST", f"{target.url}/status/402", "failed"),
            "never connected": ("POST", closed, "failed"),
            "read": ("GET", f"{target.url}/status/200", "failed"),
        }
        script = "await fetch(new Request(g.input.url, { method: g.input.method })); throw new Error('a bug')"
        records = [{"name": name, "method": method, "url": url} for name, (method, url, _) in cases.items()]
        declare(project, script, records)
        project.guida("dispatch", "start", "send", code=1)
    states = {one["data"]["name"]: one["state"] for one in project.json("dispatch", "failures", "send")}
    assert states == {name: state for name, (_, _, state) in cases.items()}


def test_a_dry_run_holds_it_back(project, target):
    declare(project, f'await fetch("{target.url}/charge", {{ method: "POST", body: "5" }})', [{"name": "a"}])
    done = project.guida("dispatch", "start", "send", "--dry-run", code=None)
    assert target.seen == [] and f"{target.url}/charge" in done.stdout + done.stderr


def test_bodies_arrive_whole_and_one_that_is_not_awaited_is_waited_for(project, target):
    script = f"""
        function main() {{
          const post = (body) => fetch("{target.url}/", {{ method: "POST", body }});
          post("é".repeat(700000));
          post(new URLSearchParams({{ a: "b c" }}));
          post(new Blob(["blob"]));
          g.queue.commit();
        }}
    """
    project.pool("a.js", script, concurrency=2)
    project.enqueue([1])
    project.drain()
    assert sorted(body for _, _, body in target.seen) == ["a=b+c", "blob", "é" * 700000]
