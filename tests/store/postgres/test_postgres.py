"""What only PostgreSQL has: a server that can go away, many writers at once, and moving a store to and fro."""

import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from select import select
from types import SimpleNamespace

import psycopg
import pytest

from guida_cli.store.ledger import ledger_audit
from guida_cli.store.postgres.postgres import Postgres
from guida_cli.store.results import results
from tests.harness import Project, both_stores, until
from tests.postgres import PASSWORD

on_postgres = pytest.mark.parametrize("store", ["postgres"])

CRAWL = """
    async def main(g):
        n = g.input
        for child in (2 * n, 2 * n + 1, n // 2, 3 * n):
            if 0 < child <= 1500:
                g.queue.enqueue("q", child, key=child, group=child % 7)
        g.store.put("out", n, True)
        g.queue.enqueue("seen", n)
        await g.sleep(5)
        g.queue.commit()
"""


@on_postgres
@pytest.mark.long
def test_a_fleet_gives_each_result_once_through_a_kill_and_a_crash_of_the_server(project, postgres):
    project.pool("crawl.py", CRAWL, concurrency=4, maxRetries=0)
    project.run("seed.py", "def main(g): g.queue.enqueue('q', 1, key=1)")
    pools = [project.start("workers", "start", "--drain") for _ in range(3)]
    until(lambda: project.counts().done > 100)
    pools.pop().kill()
    until(lambda: project.counts().done > 300)
    postgres.stop()
    postgres.start()
    assert [pool.wait() for pool in pools] == [0, 0], [pool.output() for pool in pools]
    assert (project.counts().done, len(project.results()), project.counts("seen").pending) == (
        1500,
        1500,
        1500,
    )


@on_postgres
def test_a_group_cooldown_holds_across_processes(project):
    project.pool("commit.py", "async def main(g): g.queue.commit()", concurrency=4, groupCooldown=0.1)
    project.enqueue(range(15), "--group", "one")
    assert [pool.wait() for pool in [project.start("workers", "start", "--drain") for _ in range(3)]] == [
        0
    ] * 3
    with project.reading() as tx:
        gaps = tx.column("SELECT started_at - LAG(started_at) OVER (ORDER BY started_at) FROM tasks")[1:]
    assert len(gaps) == 14 and min(gaps) > 0.099


@on_postgres
def test_leases_and_delays_follow_the_servers_clock(project):
    project.write(
        "fast_clock/sitecustomize.py", "import time\nreal = time.time\ntime.time = lambda: real() + 600"
    )
    project.pool(
        "wait.py",
        "async def main(g):\n  while not g.workspace.get_entry('go'): await g.sleep(10)\n  g.queue.commit()",
    )
    project.enqueue([1])
    project.enqueue([2], "--delay", "5m")
    project.start("workers", "start")
    until(lambda: project.counts().in_flight)
    ahead = project.env | {"PYTHONPATH": str(project.root / "fast_clock")}
    [counts] = project.json("queue", "list", env=ahead)
    assert (counts["inFlight"], counts["delayed"]) == (1, 1)


def test_writers_that_deadlock_both_get_through(postgres):
    meeting = threading.Barrier(2)

    def write(keys):
        def change(tx):
            results.Put("c", keys[0], "1")(tx)
            if tx.concurrent:
                meeting.wait()
            results.Put("c", keys[1], "1")(tx)
            results.Put("c", keys, "1")(tx)

        db.transact(change)

    with closing(Postgres(postgres.new_database())) as db, ThreadPoolExecutor() as threads:
        list(threads.map(write, ["ab", "ba"]))
        with db.read() as tx:
            assert results.count(tx, "c") == 4


@pytest.mark.parametrize("delivered", [True, False])
def test_a_commit_whose_answer_is_lost_counts_once(postgres, delivered):
    armed = threading.Event()

    def relay(client):
        with client, socket.create_connection(("127.0.0.1", postgres.port)) as server, suppress(OSError):
            while data := (ready := select([client, server], [], [])[0][0]).recv(65536):
                if ready is client and b"COMMIT" in data and armed.is_set():
                    armed.clear()
                    return server.sendall(data) if delivered else None
                (server if ready is client else client).sendall(data)
        return None

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        url = postgres.new_database().replace(f":{postgres.port}/", f":{listener.getsockname()[1]}/")
        with closing(Postgres(url)) as db:
            armed.set()
            db.transact(lambda tx: results.Put("c", str(results.count(tx, "c")), "1")(tx))
            with db.read() as tx:
                assert not armed.is_set() and results.count(tx, "c") == 1


@both_stores
def test_keys_too_long_for_an_index_are_kept_whole_and_told_apart(project):
    stem = "".join(chr(0x4E00 + n * n % 9973) for n in range(5000))
    project.pool("put.js", "g.store.put('out', g.input.k, g.store.get('out', g.input.k)); g.queue.commit()")
    assert project.enqueue([{"k": stem + end} for end in "aba"], "--key", "k") == {"added": 2, "skipped": 1}
    project.drain()
    assert project.results() == {f"{stem}a": None, f"{stem}b": None}
    assert project.json("store", "get", "out", f"{stem}b")["key"] == f"{stem}b"


@on_postgres
def test_a_workspace_remembers_its_store(project, postgres):
    project.enqueue([1])
    bare = {name: value for name, value in project.env.items() if name != "GUIDA_DATABASE_URL"}
    assert "GUIDA_DATABASE_URL is not set" in project.guida("enqueue", "q", "2", env=bare, code=2).stderr
    other = bare | {"GUIDA_DATABASE_URL": postgres.new_database()}
    said = project.guida("queue", "list", env=other, code=2).stderr
    assert "does not hold this workspace's store" in said and PASSWORD not in said
    assert not (project.root / ".guida/store.db").exists()
    project.guida("db", "use", env=other)
    assert project.json("queue", "list", env=other) == []


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://guida:hunter2@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://guida@127.0.0.1:{port}/postgres?password=hunter2", "password authentication failed"),
        ("postgresql://guida:hun@hunter2@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://guida:hunter2/x@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("postgresql://guida:hunter2%zz@127.0.0.1:{port}/postgres", "percent-encoded"),
        ("mysql://guida:hunter2@127.0.0.1:{port}/postgres", "postgresql://USER"),
    ],
)
def test_a_wrong_url_gets_a_clear_message_without_its_password(project, postgres, url, message):
    project.env["GUIDA_DATABASE_URL"] = url.format(port=postgres.port)
    said = project.guida("queue", "list", code=2).stderr
    assert message in said and "hunter2" not in said


def test_a_missing_extra_is_named(project):
    project.write("without/psycopg.py", "raise ImportError")
    project.env |= {
        "GUIDA_DATABASE_URL": "postgresql://127.0.0.1/x",
        "PYTHONPATH": str(project.root / "without"),
    }
    assert "[postgres]" in project.guida("queue", "list", code=2).stderr


def everything(project):
    commands = (
        "queue list",
        "store list out",
        "dead-letter list q",
        "tasks list",
        "ledger items",
        "ledger show w 2",
    )
    return [project.guida(*command.split(), "--json").stdout for command in commands]


def test_a_store_goes_to_postgresql_and_back_whole(project, postgres):
    project.pool(
        "work.js", "g.store.put('out', g.input.itemKey, g.input); g.input.payload.n % 2 || g.queue.commit()"
    )
    project.enqueue(
        [{"n": n, "big": 2**53 + 1, "odd": "\0\ud800é"} for n in range(4)], "--workflow", "w", "--key", "n"
    )
    project.drain(code=1)
    project.guida("queue", "hold", "q", "--group", "g")
    project.guida("dead-letter", "purge", "q", "4", "--yes")
    before = everything(project)

    project.env["GUIDA_DATABASE_URL"] = postgres.new_database()
    assert "guida db copy" in project.guida("queue", "list", code=2).stderr
    assert project.json("db", "copy", "--to", "postgres")["rows"] > 30
    assert everything(project) == before

    assert "holds data already" in project.guida("db", "copy", "--to", "sqlite", code=2).stderr
    (project.root / ".guida/store.db").unlink()
    project.guida("db", "copy", "--to", "sqlite")
    del project.env["GUIDA_DATABASE_URL"]
    assert everything(project) == before
    project.enqueue([1])
    assert project.json("queue", "peek", "q")[0]["id"] == 5


def test_a_backup_of_a_store_at_work_is_whole(project, tmp_path_factory):
    project.pool("crawl.py", CRAWL, concurrency=4)
    project.run("seed.py", "def main(g): g.queue.enqueue('q', 1, key=1)")
    project.start("workers", "start")
    until(lambda: project.counts().done > 50)
    with closing(Project(tmp_path_factory.mktemp("restored"))) as restored:
        file = restored.workspace.private_folder() / "store.db"
        project.guida("db", "backup", file)
        with closing(sqlite3.connect(file)) as copy:
            assert copy.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert 50 < restored.counts().done == len(restored.results()) == restored.counts("seen").pending


@on_postgres
def test_a_pooler_works_in_session_mode_and_is_refused_in_transaction_mode(project, postgres):
    direct = project.env["GUIDA_DATABASE_URL"]
    project.pool("a.py", "def main(g): g.store.put('out', g.input, 1); g.queue.commit()")
    with postgres.behind_pgbouncer(direct, "transaction") as project.env["GUIDA_DATABASE_URL"]:
        assert "pool_mode = session" in project.guida("enqueue", "q", '"a"', code=2).stderr
    with postgres.behind_pgbouncer(direct, "transaction", "server_round_robin = 1") as url:
        project.env["GUIDA_DATABASE_URL"] = url
        with psycopg.connect(url) as one, psycopg.connect(url) as other:
            assert one.execute("SELECT 1") and other.execute(
                "SELECT 1"
            )  # The pooler now has two to take in turn.
        assert "pool_mode = session" in project.guida("enqueue", "q", '"a"', code=2).stderr
    with postgres.behind_pgbouncer(direct, "session") as project.env["GUIDA_DATABASE_URL"]:
        project.guida("enqueue", "q", '"b"')
        project.drain()
    assert project.results() == {"b": 1}


@on_postgres
@pytest.mark.parametrize("scope", [{}, {"workflow": "w"}, {"run_id": "r"}])
def test_the_ledger_s_audit_reads_each_table_by_an_index(project, scope):
    """A scan that is disabled costs so much that the planner sees no difference between a hash join and every pair."""
    plans = []

    def explain(sql, *values):
        plans.extend(line for (line,) in tx.rows(f"EXPLAIN {sql}", *values))
        return []

    with project.reading() as tx:
        list(ledger_audit.differences(SimpleNamespace(rows=explain), **scope))
    assert plans and [line for line in plans if "Seq Scan on" in line and "items" in line] == []
