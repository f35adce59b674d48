"""Upgrading a format-1 store of a million finished items, each with its task and its result."""

from argparse import ArgumentParser, Namespace
from contextlib import closing

from benchmarks import report
from benchmarks.measure import BenchmarkError, measure
from benchmarks.workspace import temporary_workspace
from guida_cli.store import schema
from tests.harness import Project
from tests.postgres import Postgres
from tests.store.migrations import frozen

_DATA = """'{"id":"' || n || '","name":"Name","email":"u' || n || '@example.org","url":"https://shop.example/p"}'"""
_ROWS = {
    "items (queue, state, priority, key, group_key, enqueued_at, due_at, data)": (
        f"'q', 'done', 0, 'key-' || n, '', 0, 0, {_DATA}"
    ),
    "tasks (channel, name, script, status, item_id, process_id, started_at)": (
        "'worker', 'q', 'page.py', 'succeeded', n, '00000000deadbeef', 0"
    ),
    "results (collection, key, created_at, updated_at, data)": f"'out', 'key-' || n, 0, 0, {_DATA}",
}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--items", type=int, default=1_000_000, help="default: %(default)s")


def run(options: Namespace) -> None:
    rows = [_upgrade(options.items, None)]
    with closing(Postgres()) as server:
        rows.append(_upgrade(options.items, server.new_database()))
    report.print_table(f"Upgrading {options.items:,} items to format {schema.VERSION}, with the backup", rows)


def _upgrade(items: int, url: str | None) -> dict[str, str]:
    with temporary_workspace() as workspace, closing(Project(workspace.path, url)) as project:
        frozen.thaw(project)
        numbers = f"WITH RECURSIVE ns (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM ns WHERE n < {items})"
        for table, values in _ROWS.items():
            frozen.query(project, f"{numbers} INSERT INTO {table} SELECT {values} FROM ns")
        if url:
            [(size,)] = frozen.query(project, "SELECT pg_database_size(current_database())")
        else:
            size = frozen.store_file(project).stat().st_size
        done = measure(workspace.guida("queue", "list"), env={"GUIDA_DATABASE_URL": url or ""})
        [(kept,)] = frozen.query(project, "SELECT COUNT(*) FROM items WHERE queue = 'q'")
        if (frozen.version(project), kept) != (schema.VERSION, items):
            raise BenchmarkError(f"The store is in format {frozen.version(project)}, with {kept} items")
    return {
        "Database": "PostgreSQL" if url else "SQLite",
        "Size": f"{size / 1e6:,.0f} MB",
        "Seconds": f"{done.seconds:.1f}",
    }
