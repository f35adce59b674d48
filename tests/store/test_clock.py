"""The store's clock is set back while things wait."""

import time

import psycopg
import pytest

from guida_cli.operations.workspace import Workspace
from guida_cli.store import processes
from guida_cli.store.work import checkouts, hosts, lanes, queues, states
from guida_cli.store.work.hosts import HostStatus
from tests.harness import both_stores, until

HOUR = 3600
_SHIFTED_TIME = """
import os, time
real = time.time
time.time = lambda: real() - os.stat({!r}).st_size
"""


@pytest.fixture
def set_back(project, monkeypatch):
    """Returns a function that puts the clock so many seconds behind, for every process of the project."""
    shift, real = project.write("clock/shift", ""), time.time
    project.write("clock/sitecustomize.py", _SHIFTED_TIME.format(str(shift)))
    project.env["PYTHONPATH"] = str(shift.parent)
    monkeypatch.setattr(time, "time", lambda: real() - shift.stat().st_size)

    def on_server(sql):
        if url := project.workspace.database_url:
            with psycopg.connect(url, autocommit=True) as connection:
                connection.execute(sql)

    def set_back(seconds):
        on_server(f"UPDATE public.shift SET seconds = {seconds}")
        shift.write_bytes(bytes(seconds))

    on_server(
        "CREATE TABLE public.shift AS SELECT 0 AS seconds;"
        "ALTER FUNCTION pg_catalog.clock_timestamp RENAME TO real_clock;"
        "CREATE FUNCTION pg_catalog.clock_timestamp() RETURNS timestamptz LANGUAGE sql "
        "AS 'SELECT real_clock() - make_interval(secs => seconds) FROM public.shift'"
    )
    return set_back


@pytest.fixture
def other_db(project):
    """The store as a second process has it."""
    workspace = Workspace(project.root)
    workspace.database_url = project.workspace.database_url
    yield workspace.db
    workspace.close()


def start_waits(tx, name, seconds):
    states.insert(tx, name, [states.NewItem("{}")], priority=0, delay=seconds, max_retries=None)
    lanes.cool(tx, name, "g", seconds)
    hosts.save(tx, [HostStatus(name, seconds, None, None, name)])
    processes.renew(tx, processes.ProcessRow(name, "here", 1), seconds)
    tx.run(
        "INSERT INTO dispatches (id, dispatcher, config, state, block, base_rate, percent, started_at, pause_until) "
        "VALUES (?, ?, '{}', 'paused', 1, 1, 100, 0, ?)",
        name,
        name,
        tx.now + seconds,
    )


def seconds_left(tx, name):
    ends = [
        queues.snapshot(tx, name).next_eligible_at,
        lanes.cooling(tx, name, 1)[0][1],
        tx.value("SELECT closed_until FROM hosts WHERE host = ?", name),
        tx.value("SELECT lease_until FROM processes WHERE id = ?", name),
        tx.value("SELECT pause_until FROM dispatches WHERE id = ?", name),
    ]
    return [end - tx.now for end in ends]


@both_stores
@pytest.mark.parametrize("second_has_written", [False, True])
def test_waits_keep_their_length_whichever_process_notices(project, set_back, other_db, second_has_written):
    db = project.workspace.db
    if second_has_written:
        other_db.transact(lambda tx: queues.declare(tx, "q"))
    db.transact(lambda tx: (start_waits(tx, "minute", 60), start_waits(tx, "hour", HOUR)))
    for behind in (HOUR, HOUR + 600):
        set_back(behind)
        other_db.transact(lambda tx, name=f"after {behind}": start_waits(tx, name, HOUR))
        with db.write() as tx:
            for name, length in {"minute": 60, "hour": HOUR, f"after {behind}": HOUR}.items():
                assert all(length - 30 < left < length + 0.1 for left in seconds_left(tx, name)), name


@both_stores
def test_a_reader_sees_a_host_closed_for_no_longer_than_it_asked(project, set_back):
    project.workspace.db.transact(lambda tx: start_waits(tx, "host", 60))
    set_back(HOUR)
    with project.reading() as tx:
        assert [status.closed_for for status in hosts.changed_since(tx, 0)] == [pytest.approx(60)]
        assert tx.in_touch_for() > 0


@both_stores
@pytest.mark.parametrize("is_new_process", [False, True])
def test_groups_keep_taking_turns(project, set_back, other_db, is_new_process):
    for group in "abc":
        project.enqueue([{}] * 3, group=group)
    claimant = checkouts.Claimant("p", "worker", "s.py", lanes.DequeueOrder(round_robin=True))

    def next_groups(db, number):
        return [
            db.transact(lambda tx: checkouts.take(tx, "q", 1, claimant))[0].group_key for _ in range(number)
        ]

    time.sleep(0.2)  # The turns are then well after the write that noted the time.
    before = next_groups(project.workspace.db, 4)
    set_back(HOUR)
    after = next_groups(other_db if is_new_process else project.workspace.db, 5)
    assert "".join(before + after) == "abcabcabc"


@both_stores
def test_a_running_pool_does_not_stall(project, set_back):
    script = """
        def main(g):
            item = g.worker.get_context().item
            g.queue.commit() if item.attempts > 1 or item.id > 1 else g.queue.abort("once")
    """
    project.pool("s.py", script, groupCooldown="200ms", retryDelay="1s")
    project.enqueue([{}] * 8, group="g")
    pool = project.start("workers", "start", "--drain")
    until(lambda: project.counts().done)
    set_back(HOUR)
    assert pool.wait(30) == 0, pool.output()
    assert project.counts().done == 8
