"""Stores of format 1 open whole."""

from contextlib import closing

import pytest

from guida_cli.operations import sessions
from guida_cli.operations.ledger import ledger
from tests.harness import Project, both_stores
from tests.store.migrations.frozen import MOVED_TO_ITEMS, assert_kept, contents, query, thaw

STATES = {
    "state FROM items": "ready delayed held running done dead",
    "state FROM dispatches": "loading running paused stopped completed discarded failed",
    "state FROM dispatch_records": "waiting running failed unknown",
    "state FROM ledger_items": "pending running retry_ready completed failed dead skipped cancelled",
    "status FROM tasks": "running succeeded deferred failed timeout cancelled interrupted",
    "status FROM schedule_runs": "queued running succeeded failed timeout stopped cancelled interrupted "
    "skipped missed",
}
SQLITE_SCHEMA = [
    "SELECT type, name, tbl_name, sql FROM sqlite_master",
    "PRAGMA auto_vacuum",
    "PRAGMA journal_mode",
]
POSTGRES_SCHEMA = [
    "SELECT table_name, column_name, ordinal_position, data_type, is_nullable, column_default, is_identity, "
    "collation_name FROM information_schema.columns WHERE table_schema = 'guida'",
    "SELECT indexdef FROM pg_indexes WHERE schemaname = 'guida'",
    "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'guida'::regnamespace",
    "SELECT relname, relkind, reloptions FROM pg_class WHERE relnamespace = 'guida'::regnamespace",
    "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal",
    "SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'guida'::regnamespace",
]


@pytest.fixture(autouse=True)
def thawed(project):
    thaw(project)


@both_stores
def test_it_holds_every_kind_of_row_and_an_upgrade_keeps_each(project):
    before = contents(project)
    assert len(before) == 27 and all(rows for _, rows in before.values())
    for column, states in STATES.items():
        assert {state for (state,) in query(project, f"SELECT {column}")} == set(states.split())
    assert project.workspace.db.verify() == []
    assert_kept(project, before)


@both_stores
def test_an_upgraded_schema_equals_a_fresh_one(project, store, tmp_path_factory, request):
    url = request.getfixturevalue("postgres").new_database() if store == "postgres" else None
    with closing(Project(tmp_path_factory.mktemp("fresh"), url)) as fresh:
        assert project.workspace.db.name != fresh.workspace.db.name
        for sql in POSTGRES_SCHEMA if url else SQLITE_SCHEMA:
            assert sorted(query(project, sql), key=repr) == sorted(query(fresh, sql), key=repr) != []
        if not url:
            assert query(fresh, "PRAGMA auto_vacuum") == [(2,)]


@both_stores
def test_commands_read_it_and_finish_its_work(project):
    [(failed_on_a_page,)] = query(project, "SELECT task_id FROM snapshots")
    shown = project.guida("tasks", "show", failed_on_a_page)
    assert "about to be failed" in shown.stdout and "https://shop.example/é" in shown.stdout
    assert "from format 1" in shown.stderr and "is upgraded" in shown.stderr
    account = project.guida("ledger", "show", "billing", "1")
    assert "invoiced" in account.stdout and "invoices/1.pdf" in account.stdout and not account.stderr
    assert "100% to 70%" in project.guida("dispatch", "monitor", "dsp_running", "--json", code=None).stdout
    assert "it was timeout" in project.guida("schedule", "history", "nightly", "--json").stdout
    assert project.results("orders")["1"] == {"n": 1, "big": 2**53 + 1, "text": "\0 é 日本 \U0001f600 ' \\"}
    assert list(project.results("long")) == ["k" * 3000]

    project.guida("queue", "release", "orders", "--group", "closed")
    project.guida("workers", "start", "--drain")
    # 2 is a dead letter, and 8 was in an import that was never accepted.
    assert sorted(project.results("orders")) == ["1", "3", "4", "5", "6", "7"]

    project.guida("dispatch", "resume-all")
    project.guida("dispatch", "resume", "dsp_running", code=1)
    # The first two had been launched, so they must not run again.
    assert sorted(project.results("records")) == ["1", "3", "running-2", "running-3"]


def test_the_session_file_is_read(project):
    saved = sessions.file(project.workspace, "shop").read()
    assert [(cookie["name"], cookie["value"]) for cookie in saved.cookies] == [("id", "frozen")]
    assert saved.origins[0]["localStorage"] == [{"name": "theme", "value": "dark"}]


def test_every_row_survives_a_copy_to_postgresql(project, postgres):
    before = contents(project)
    project.guida("queue", "list")
    url = postgres.new_database()
    copied = project.json("db", "copy", "--to", url)
    assert {table["table"] for table in copied["tables"]} >= before.keys() - {"meta", *MOVED_TO_ITEMS}
    project.workspace.database_url = url
    assert ("dispatches suspended", "") in query(project, "SELECT name, value FROM meta")
    kept = {table: before[table] for table in ("results", "snapshots", "task_logs")}
    assert contents(project, like=kept) == kept


@both_stores
def test_an_upgrade_finds_superseded_dead_letters_and_gives_earlier_runs_their_items_back(project):
    rows = [
        # id, state, key, ledger item, run, data
        (101, "dead", None, "wi", "one", "{}"),
        (102, "done", None, "wi", "two", "{}"),
        (103, "ready", None, "wi", "two", "{}"),
        (104, "done", "w/n/7", "wi", "three", "{}"),
        (105, "dead", None, None, None, '{"order":{"n":8},"day":1}'),
        (106, "dead", None, None, None, '{"order":{"n":9},"day":8}'),
        (107, "dead", None, None, None, "[1]"),
        (108, "done", "8", None, None, '{"order":{"n":8},"day":2}'),
        (109, "done", "made up", None, None, "[1]"),
    ]
    for id, *texts in rows:
        query(
            project,
            "INSERT INTO items (id, state, key, ledger_id, run_id, data, queue, priority, group_key, due_at, "
            f"enqueued_at, last_attempt_at, last_error) VALUES ({id}, "
            f"{', '.join('NULL' if text is None else repr(text) for text in texts)}, 'n', 0, '', 0, {id}, 200, 'no')",
        )
    for run in ("one", "two", "three"):
        query(project, f"INSERT INTO ledger_runs (id, workflow, started_at) VALUES ('{run}', 'w', 1)")
    query(project, "INSERT INTO queues (name, ready, done, dead) VALUES ('n', 1, 4, 4)")
    query(
        project,
        "INSERT INTO ledger_items (id, workflow, item_key, run_id, state, priority, queue_item_id, created_at, "
        "updated_at) VALUES ('wi', 'w', '7', 'three', 'completed', 0, 104, 1, 1)",
    )

    found = {one["id"]: one["supersededBy"] for one in project.dead("n")}
    assert found == {101: 104, 105: 108, 106: None, 107: 109}
    assert (project.counts("n").dead, project.counts("n").superseded) == (1, 3)
    assert ledger.run(project.workspace, "one").counts == {"dead": 1}
    differences = ledger.reconcile(project.workspace, "w", None, fix=True).differences
    assert [(one.queue_item_id, one.problem[:7], one.fixed) for one in differences] == [
        (102, "worked ", False),
        (103, "waiting", True),
    ]
