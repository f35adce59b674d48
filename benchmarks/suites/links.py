"""What a page's 500 links cost: with a million URLs known, and with the database 2 ms away."""

import subprocess
import time
from argparse import ArgumentParser, Namespace
from contextlib import closing

import psutil

from benchmarks import report
from benchmarks.distance import at_a_distance
from benchmarks.many_sites import LINKS, page_times, serve_many
from benchmarks.measure import BenchmarkError, environment, measure
from benchmarks.workspace import Workspace, temporary_workspace
from tests.postgres import Postgres

PAGES = 1000
EXTRACT = [{"fields": {"title": "h1"}}]
READ = """async def main(g):
    await g.nav.navigate_to_url(g.input["url"])
    g.store.put("q", g.input["url"], await g.dom.extract_content("h1"))
    %s
    g.queue.commit()
"""
SCRIPTS = {
    "A script that follows no link": "pass",
    "`g.queue.enqueue` for each": 'for url in await g.dom.extract_links(): g.queue.enqueue("q", {"url": url}, key=url)',
    "`g.queue.enqueueLinks`": "await g.queue.enqueue_links()",
}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--known", type=int, default=1_000_000, help="default: %(default)s")
    parser.add_argument("--only", choices=["known", "distance"])


def run(options: Namespace) -> None:
    if options.only != "distance":
        costs = {known: _with_known(known) for known in (PAGES, options.known)}
        rows = [
            {
                "URLs known": f"{known:,}",
                "Milliseconds a page": f"{seconds * 1000:.1f}",
                "Ratio": f"{seconds / costs[PAGES][0]:.2f}x",
                "Peak memory": f"{peak / 1e6:.0f} MB",
            }
            for known, (seconds, peak) in costs.items()
        ]
        report.print_table(
            f"{PAGES:,} pages of a crawl that has read its sitemaps; each has {LINKS} random links", rows
        )
    if options.only != "known":
        with closing(Postgres()) as server, at_a_distance(server.port, 0.002) as port:
            urls = {
                name: server.new_database().replace(f":{server.port}/", f":{port}/")
                for name in [*SCRIPTS, "A crawl"]
            }
            times = {name: _at_a_distance(url, SCRIPTS.get(name)) for name, url in urls.items()}
        least = next(iter(times.values()))
        rows = [
            {
                "Work": name,
                "Milliseconds an item": f"{seconds * 1000:.0f}",
                "Ratio": f"{seconds / least:.2f}x",
            }
            for name, seconds in times.items()
        ]
        report.print_table(f"One worker, PostgreSQL 2 ms away, {LINKS} known links a page", rows)


def _with_known(known: int) -> tuple[float, int]:
    with serve_many() as port, temporary_workspace() as workspace:
        crawl = {"start": f"http://127.0.0.1:{port}/linked/{known}/", "sitemaps": True, "extract": EXTRACT}
        pool = {"queue": "q", "concurrency": 8, "throttle": 0, "browser": {"render": "http"}, "crawl": crawl}
        workspace.write_json("queues.json", {"pools": [pool]})
        return _drain(workspace, port, PAGES, {})


def _at_a_distance(database: str, line: str | None) -> float:
    with serve_many() as port, temporary_workspace() as workspace:
        site, env = f"http://127.0.0.1:{port}/linked/{LINKS}/", {"GUIDA_DATABASE_URL": database}
        work = {"script": "a.py"} if line else {"crawl": {"start": f"{site}0", "extract": EXTRACT}}
        workspace.write_json(
            "queues.json", {"pools": [{"queue": "q", "throttle": 0, "browser": {"render": "http"}} | work]}
        )
        if line:
            workspace.write("a.py", READ % line)
            measure(
                workspace.guida("enqueue", "q", "--key", "url", *(f"{site}{n}" for n in range(LINKS))),
                env=env,
            )
        return _drain(workspace, port, PAGES // 8, env)[0]


def _drain(workspace: Workspace, port: int, pages: int, env: dict[str, str]) -> tuple[float, int]:
    """Stops after so many pages. Returns the seconds for each, after the first tenth, and the peak memory."""
    command, peak, quiet = workspace.guida("workers", "start"), 0, subprocess.DEVNULL
    with subprocess.Popen(command, env=environment() | env, stdout=quiet, stderr=quiet) as guida:
        while len(times := page_times(port)) < pages:
            if guida.poll() is not None:
                raise BenchmarkError(f"guida ended after {len(times)} pages")
            peak = max(peak, psutil.Process(guida.pid).memory_info().rss)
            time.sleep(0.2)
        guida.terminate()
    steady = times[pages // 10 : pages]
    return (steady[-1] - steady[0]) / (len(steady) - 1), peak
