"""PostgreSQL goes away, or the machine sleeps, under work that is going on."""

import threading
import time

import psycopg
import pytest

from guida_cli.engine.runtime.housekeeper import Housekeeper
from guida_cli.formats.record import record_from_argument
from guida_cli.operations import leases
from guida_cli.operations.work import enqueueing
from guida_cli.store import processes
from guida_cli.store.postgres.postgres_connections import is_broken
from guida_cli.store.work import imports
from tests.engine.dispatch.conftest import Dispatcher
from tests.engine.dispatch.target import Target, every_path
from tests.harness import both_stores, until

on_postgres = pytest.mark.parametrize("store", ["postgres"])


@pytest.fixture
def target():
    made = Target()
    yield made
    made.close()


@on_postgres
@pytest.mark.parametrize("command", [["up"], ["dispatch", "start", "charge"]], ids=["up", "dispatch"])
def test_an_outage_longer_than_leases_and_requests_costs_no_child_its_result(
    project, postgres, target, command
):
    project.env["GUIDA_LEASE"] = "3s"
    charge = Dispatcher(project, target)
    child = "async def main(g):\n  await g.http.post(f\"URL/{g.input['n']}\", timeout=2500)"
    charge.declare(8, child, max_running=4, rules="manual")
    with (project.root / "schedules.toml").open("a") as file:
        file.write('[tasks.t]\ndispatch = "charge"\nonce = 2020-01-01T00:00:00Z\n')
    answer = target.holds()
    process = project.start(*command)
    until(lambda: target.busy == 4)
    # Timed apart from the stop, which takes seconds on a busy disk.
    threading.Timer(0.5, answer.set).start()
    postgres.stop("fast")
    time.sleep(3.2)
    postgres.start()
    status = charge.reaches(state="completed")
    assert (status.succeeded, target.paths()) == (8, every_path(8)), process.output()


@on_postgres
def test_a_lease_that_ran_out_while_the_server_was_away_gets_time_to_be_renewed(project, postgres):
    with project.workspace.db.write() as tx:
        processes.renew(tx, processes.ProcessRow("elsewhere", "another machine", 1), lease=0)
    postgres.stop("fast")
    postgres.start()
    project.guida("workers", "status")
    leases.recover(project.workspace)
    with project.reading() as tx:
        assert list(processes.leases(tx)) == ["elsewhere"]


def test_after_the_machine_slept_the_other_processes_get_time_to_renew(project, monkeypatch):
    me, other = leases.ProcessLease(project.workspace), leases.ProcessLease(project.workspace)
    for one in (me, other):
        project.workspace.db.transact(one.renew)
    now, rounds, failures = time.time, [], []
    monkeypatch.setattr(time, "time", lambda: now() + 3600)
    monkeypatch.setattr(enqueueing, "unpack_a_chunk", lambda *_: rounds.append(1))
    keeper = Housekeeper(project.workspace, me, failures.append)
    keeper.start()
    until(lambda: rounds or failures)
    keeper.close()
    with project.reading() as tx:
        assert (processes.leases(tx), failures) == ({me.id: True, other.id: False}, [])
    for one in (me, other):
        one.leave()


@both_stores
def test_a_renewal_that_was_undone_is_made_again(project):
    me = leases.ProcessLease(project.workspace)
    project.workspace.db.transact(me.renew, keep=False)
    assert me.needs_renewal
    project.workspace.db.transact(me.renew)
    assert not me.needs_renewal
    me.leave()


@on_postgres
def test_an_import_goes_on_when_its_connection_breaks_at_any_step(project, monkeypatch):
    def breaking_once(step):
        fuse = ["SELECT pg_terminate_backend(pg_backend_pid())"]

        def broken(tx, *arguments, **options):
            result = step(tx, *arguments, **options)
            while fuse:
                tx.rows(fuse.pop())
            return result

        return broken

    for name in ("begin", "stage", "accept", "unpack_chunk", "end"):
        monkeypatch.setattr(imports, name, breaking_once(getattr(imports, name)))
    monkeypatch.setattr(enqueueing, "_CHUNK_ROWS", 10)
    records = [record_from_argument(str(n)) for n in range(25)]
    done = enqueueing.enqueue_records(project.workspace, "q", records, enqueueing.Plan(), str)
    assert (done.added, project.counts().pending) == (25, 25)


@on_postgres
def test_a_session_that_is_ended_in_mid_pipeline_costs_no_write(project):
    db, tries = project.workspace.db, []

    def write(tx):
        tries.append(1)
        if len(tries) < 5:
            tx.send("SELECT pg_terminate_backend(pg_backend_pid())")
        tx.send("INSERT INTO meta (name, value) VALUES (?, '')", f"try {len(tries)}")

    db.transact(write)
    with db.read() as tx:
        assert tx.column("SELECT name FROM meta WHERE name LIKE 'try %'") == ["try 5"]


@on_postgres
def test_a_connection_that_is_left_in_mid_pipeline_counts_as_lost(project):
    """That is how psycopg leaves it if the server shuts down between a pipeline's last answer and its end."""
    with psycopg.connect(project.workspace.database_url) as connection:
        error = psycopg.OperationalError("cannot exit pipeline mode while busy")
        assert not is_broken(connection, error)
        connection.pgconn.enter_pipeline_mode()
        assert is_broken(connection, error) and connection.closed
