"""A manual to Markdown with no browser, and then the same crawl when nothing has changed."""

import json
from argparse import ArgumentParser, Namespace
from contextlib import closing

from benchmarks import report
from benchmarks.manuals import folder_of, serve_folder
from benchmarks.measure import BenchmarkError, measure
from benchmarks.workspace import temporary_workspace
from tests.postgres import Postgres


def add_options(parser: ArgumentParser) -> None:
    """It has none."""


def run(options: Namespace) -> None:
    with closing(Postgres()) as server:
        rows = [
            _row(name, store, {"GUIDA_DATABASE_URL": server.new_database()} if store != "SQLite" else {})
            for store in ("SQLite", "PostgreSQL")
            for name in ("Python", "PostgreSQL")
        ]
    report.print_table("The whole of `guida crawl URL --render http --throttle 0`", rows)


def _row(name: str, store: str, env: dict[str, str]) -> dict[str, str]:
    with serve_folder(folder_of(name)) as url, temporary_workspace() as workspace:
        command = workspace.guida(
            "crawl", f"{url}/index.html", "--render", "http", "--throttle", "0", "--json"
        )
        # The manuals have broken links, which are dead letters.
        first, second = (measure(command, env=env, exit_codes=(0, 1)) for _ in range(2))
    [read], [again] = (json.loads(one.stdout)["passes"] for one in (first, second))
    if not read["new"] == read["pages"] == again["unchanged"]:
        raise BenchmarkError(f"{name}: the passes disagree: {read} and {again}")
    return {
        "Manual": name,
        "Store": store,
        "Pages": f"{read['pages']:,}",
        "First pass": f"{first.seconds:.1f} s",
        "Unchanged": f"{second.seconds:.1f} s",
        "Ratio": f"{second.seconds / first.seconds:.2f}x",
    }
