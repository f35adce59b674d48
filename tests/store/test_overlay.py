"""A per-item script reads its own held-back writes just as if they had been saved."""

import json
import time
from itertools import count
from threading import get_ident
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guida_cli.engine.engine import open_engine
from guida_cli.errors import UsageError
from guida_cli.rules.envelopes import ledger_id
from guida_cli.scripting import journal
from guida_cli.scripting.api.queue import Queue
from guida_cli.scripting.api.store import Store
from guida_cli.scripting.api.workflow import Workflow
from guida_cli.scripting.effects import Effects
from guida_cli.scripting.keys.held_back import HeldBackKeys
from guida_cli.scripting.keys.immediate import ImmediateKeys
from guida_cli.scripting.keys.locks import LockWatch
from guida_cli.scripting.keys.predictor import WritePredictor
from guida_cli.store.ledger import ledger_runs
from guida_cli.store.overlay import rows
from guida_cli.store.work import holds, items, lanes, states
from tests.harness import both_stores, both_stores_long, until

one_of, just = st.sampled_from, st.just
KEY = one_of(["a", "b", "c", "d", "e", "long" * 500])
COLLECTION, QUEUE, LISTED = one_of(["c", "new"]), one_of(["q", "new"]), one_of(["q", "q", "new", "dead_q"])
RUN, LEDGER_ID = one_of(["run0", "run1", "run2"]), KEY.map(lambda key: ledger_id("w", key))
STATE = one_of([None, "pending", "completed", "failed"])
LIMIT, OFFSET, NUMBER = one_of([None, 0, 1, 2, 4]), one_of([0, 0, 1, 3, 6]), st.integers(0, 99)


def call(path, *values, **options):
    return st.tuples(just(path), st.tuples(*values), st.fixed_dictionaries(options))


def fields(**strategies):
    return st.fixed_dictionaries(strategies)


HOW = {"priority": one_of([0, 1]), "group": one_of([None, "held", "cool"]), "again": st.booleans()}
SORT, ORDER = one_of(["createdAt", "updatedAt", "key"]), one_of(["asc", "desc"])
RESULT_CALLS = [
    call("store.put", COLLECTION, KEY, NUMBER),
    call("store.increment", COLLECTION, KEY, NUMBER),
    call("store.delete", COLLECTION, KEY),
    call("store.clear", COLLECTION),
    call("store.get", COLLECTION, KEY),
    call("store.list", COLLECTION, limit=LIMIT, offset=OFFSET, sort=SORT, order=ORDER),
    call("store.search", COLLECTION, one_of(["1", "o"]), limit=LIMIT),
    call("store.count", COLLECTION),
    call("store.collections"),
]
QUEUE_CALLS = [
    call("queue.enqueue", QUEUE, NUMBER, key=st.none() | KEY, delay=one_of([0, 0, 5e6]), **HOW),
    call("queue.retry", st.integers(0, 7)),
    call("queue.clear", LISTED),
    call("queue.count", LISTED),
    call("queue.list", LISTED, limit=LIMIT, offset=OFFSET),
    call("queue.queues"),
]
LEDGER_CALLS = [
    call("runs.start", just("w")),
    *(call(f"runs.{name}", RUN) for name in ("get", "finish", "cancel", "hold", "release")),
    call("runs.list", status=one_of([None, "running", "failed"])),
    call("items.upsert", workflow_name=just("w"), item_key=KEY, run_id=st.none() | RUN, state=STATE),
    call(
        "items.enqueue",
        queue_name=QUEUE,
        item=fields(workflow_name=just("w"), item_key=KEY, run_id=RUN),
        queue=fields(**HOW),
    ),
    *(call(f"items.{name}", LEDGER_ID) for name in ("get_by_id", "complete", "retry", "get_events")),
    call(
        "items.append_event", LEDGER_ID, event_type=just("e"), idempotency_key=one_of([None, "once", "new"])
    ),
    call("items.attach_artifact", LEDGER_ID, kind=just("file"), ref=one_of(["old", "new"])),
    call("items.get_artifacts", LEDGER_ID),
    call("items.query", run_id=st.none() | RUN, state=STATE, skip=OFFSET, take=LIMIT),
]
SCRIPTS = st.one_of(
    st.lists(st.one_of(calls), min_size=8, max_size=30)
    for calls in (RESULT_CALLS, QUEUE_CALLS, QUEUE_CALLS + LEDGER_CALLS, LEDGER_CALLS)
)
EVERYTHING = [
    *(("store.list", [name], {"sort": sort}) for name in ("c", "new") for sort in ("createdAt", "updatedAt")),
    *((f"queue.{read}", [name], {}) for name in ("q", "new", "dead_q") for read in ("list", "count")),
    ("runs.list", [], {}),
    ("items.query", [], {}),
    *(("items.get_events", [ledger_id("w", key)], {}) for key in "abc"),
]


class Script:
    """`g` on one open transaction, so that every example can be undone."""

    def __init__(self, workspace, tx, kind):
        def use(step, key=None):
            return step(tx)

        access = SimpleNamespace(read=use, commit=use, let_others_run=lambda: None)
        self.journal = kind(access)
        predictor = WritePredictor()
        keys = HeldBackKeys if kind is journal.HeldBack else ImmediateKeys
        context = SimpleNamespace(
            keys=keys(self.journal, Effects(), predictor, LockWatch(), lambda: None),
            journal=self.journal,
            store=access,
            workspace=workspace,
            item=None,
            clean=str,
        )
        workflow = Workflow(context)
        self.store, self.queue = Store(context), Queue(context)
        self.runs, self.items = workflow.runs, workflow.items

    def answers(self, calls, ids):
        return [self._answer(*one, ids) for one in calls]

    def _answer(self, path, values, options, ids):
        namespace, name = path.split(".")
        if path == "queue.retry":
            values = [ids[values[0]]]
        try:
            answer = msgspec.to_builtins(getattr(getattr(self, namespace), name)(*values, **options))
        except UsageError as error:
            return str(error)
        # Runs that start in one transaction have no order.
        answer = sorted(answer, key=lambda run: run["id"]) if path == "runs.list" else answer
        return path, without_new_ids(answer, ids)


def without_new_ids(value, ids):
    if isinstance(value, list):
        return [without_new_ids(one, ids) for one in value]
    if not isinstance(value, dict):
        return value
    return {
        name: "new"
        if name in ("id", "queueItemId") and type(one) is int and one not in ids
        else without_new_ids(one, ids)
        for name, one in value.items()
    }


def fill(g, tx):
    """Gives the store some of everything, and returns the ids of its items."""
    tx.now -= 100
    for key in "dbca":
        g.store.put("c", key, 1)
        tx.now += 1
    for run in ("run0", "run1"):
        ledger_runs.start(tx, run, "w", None)
    for key, run in zip("abc", ("run0", "run0", "run1"), strict=True):
        g.items.enqueue(queue_name="q", item={"workflow_name": "w", "item_key": key, "run_id": run})
    g.items.append_event(ledger_id("w", "a"), event_type="e", idempotency_key="once")
    g.items.attach_artifact(ledger_id("w", "a"), kind="file", ref="old")
    for key, group in zip("abcd", (None, None, "cool", "held"), strict=True):
        g.queue.enqueue("q", key, key=key, group=group)
    g.queue.enqueue("q", "later", delay=6e6)
    ids = sorted(items.find(tx, items.Selection("q"), states.WAITING))
    for id, end in ((ids[0], "dead"), (ids[3], "dead"), (ids[4], "done")):
        states.move(tx, [id], "ready", "running")
        states.move(tx, [id], "running", end)
    holds.set_on_group(tx, "q", "held", "why not")
    lanes.cool(tx, "q", "cool", 1000)
    tx.counters.save()
    tx.now += 50
    return ids


@both_stores_long
def test_answers_from_the_overlay_are_those_that_really_writing_gives(project, monkeypatch):
    workspace = project.workspace
    monkeypatch.setattr(journal, "_WRITES_AT_A_TIME", 2)
    monkeypatch.setattr(rows, "_SKIPPED_AFRESH", 1)

    def answers(script, calls, ids):
        numbers = count(2)
        monkeypatch.setattr(ledger_runs, "new_id", lambda: f"run{next(numbers)}")
        return script.answers(calls + EVERYTHING, ids)

    @settings(max_examples=60)
    @given(SCRIPTS, one_of([1e9, 1e9, -1e9]))
    def check(calls, overlay_lifetime):
        monkeypatch.setattr(journal, "_LEAST_AGE_SECONDS", overlay_lifetime)
        with workspace.db.write(keep=False) as tx:
            real, held = Script(workspace, tx, journal.Immediate), Script(workspace, tx, journal.HeldBack)
            ids = fill(real, tx)
            from_overlay = answers(held, calls, ids)
            tx.run("SAVEPOINT filled")
            assert from_overlay == answers(real, calls, ids)
            tx.counters.save()
            tx.run("ROLLBACK TO filled")
            for write in held.journal.held_back(new_work=True):
                write(tx)
            assert from_overlay[len(calls) :] == real.answers(EVERYTHING, ids)

    check()


@both_stores
def test_an_item_reads_its_own_writes_while_another_process_holds_the_write_lock(project):
    code = """
        import os

        async def main(g):
            g.workspace.write_file("started", "")
            while not os.path.exists("locked"):
                await g.sleep(10)
            g.store.put("out", "k", 1)
            g.queue.enqueue("next", 1)
            run = g.workflow.runs.start("w")
            seen = [g.store.get("out", "k").data, g.queue.count("next"), g.workflow.runs.get(run.id).status]
            g.store.put("out", "seen", seen)
            g.workspace.write_file("read", "")
            g.queue.commit()
        """
    project.pool("work.py", code)
    project.enqueue([1])
    pool = project.start("workers", "start", "--drain")
    until((project.root / "started").exists)
    with project.workspace.db.write():
        project.write("locked", "")
        until((project.root / "read").exists)
    assert pool.wait() == 0
    assert project.results() == {"k": 1, "seen": [1, 1, "running"]}


@both_stores
def test_clearing_a_queue_spares_what_others_add_before_the_verdict(project):
    code = """
        async def main(g):
            g.queue.enqueue("next", "mine, before")
            g.store.put("out", "cleared", g.queue.clear("next"))
            g.queue.enqueue("next", "mine, after")
            g.workspace.write_file("cleared", "")
            while g.queue.count("next") < 2:
                await g.sleep(10)
            g.queue.commit()
        """
    project.pool("work.py", code)
    project.enqueue([1])
    project.enqueue(["old"], queue="next")
    pool = project.start("workers", "start", "--drain")
    until((project.root / "cleared").exists)
    project.enqueue(["another's"], queue="next")
    assert pool.wait() == 0
    with project.reading() as tx:
        left = [item.data for item in items.get(tx, items.in_order(tx, "next", states.WAITING, None))]
    assert (left, project.results()) == (["another's", "mine, after"], {"cleared": 2})


@pytest.mark.parametrize("kind", ["async def", "def"])
def test_a_wait_for_the_write_lock_is_not_the_scripts_and_stalls_no_other(project, kind):
    code = f"""
        import os, time

        {kind} main(g):
            open(f"started-{{g.input}}", "w").close()
            while not os.path.exists("locked"):
                {"await " * kind.startswith("async")}g.sleep(10)
            for _ in range(g.input):
                {"await " * kind.startswith("async")}g.sleep(10)
            if g.input:
                open("went-on", "w").close()
            else:
                g.store.put("out", "k", 1)
    """
    project.write("child.py", code)
    project.write("list.json", "[0, 5]")
    table = 'child = "child.py"\nsource = "list.json"\nblock = 2\ntimeout = "2s"'
    project.write("schedules.toml", f"[dispatchers.d]\n{table}")
    dispatch = project.start("dispatch", "start", "d")
    until(lambda: len(list(project.root.glob("started-*"))) == 2)
    with project.workspace.db.write():
        project.write("locked", "")
        until((project.root / "went-on").exists)
        time.sleep(2.5)
    assert dispatch.wait() == 0, dispatch.output()
    assert project.results() == {"k": 1}


async def test_the_loop_opens_no_write_and_childrens_writes_share_commits(project, monkeypatch):
    database = type(project.workspace.db)
    writers, write = [], database.write
    monkeypatch.setattr(
        database, "write", lambda *given, **options: writers.append(get_ident()) or write(*given, **options)
    )
    project.write(
        "child.py",
        "import threading\nasync def main(g):\n    g.store.put('out', g.input, threading.get_ident())",
    )
    project.write("list.json", json.dumps(list(range(60))))
    project.write("schedules.toml", '[dispatchers.d]\nchild = "child.py"\nsource = "list.json"\nblock = 60')
    async with open_engine(project.workspace, SimpleNamespace(log=print, warn=print)) as engine:
        writers.clear()
        await engine.dispatches.wait(await engine.dispatches.start("d"))
    assert project.results() == dict.fromkeys(map(str, range(60)), get_ident())
    assert get_ident() not in writers
    assert 0 < len(writers) < 30


def test_no_put_is_lost_while_another_thread_makes_the_first_read(project):
    code = """
        import sys
        from concurrent.futures import ThreadPoolExecutor

        sys.setswitchinterval(1e-5)

        def main(g):
            def step(n):
                return g.store.get("other", "k") if n == 20 else g.store.put("out", f"{g.input} {n}", n)

            with ThreadPoolExecutor(4) as threads:
                list(threads.map(step, range(41)))
            g.store.put("out", g.input, g.store.get("out", f"{g.input} 1").data)
            g.queue.commit()
    """
    project.pool("a.py", code)
    project.enqueue(range(50))
    project.drain()
    assert len(project.results()) == 50 * 41
