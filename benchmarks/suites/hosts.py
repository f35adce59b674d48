"""What hosts that are dead, down, slow or limited cost the healthy ones in the same pool."""

import json
import socket
import subprocess
import time
from argparse import ArgumentParser, Namespace

import psutil

from benchmarks import report
from benchmarks.many_sites import page_times, serve_many
from benchmarks.measure import BenchmarkError, environment, measure
from benchmarks.workspace import temporary_workspace

PAGES_A_HOST = 3
TROUBLES = ("dead", "down", "slow", "limited")
SCRIPT = """async def main(g):
    await g.nav.navigate_to_url(g.input["url"])
    g.store.put("pages", g.input["url"], await g.dom.extract_content("h1"))
    g.queue.commit()
"""
LEGEND = """\
Each host has three pages, listed together, and a healthy one answers in 50 ms. The pool has no groups and no host
settings. A dead host refuses connections; one that is down answers once, and then 502; a slow one takes 10 s; a
limited one allows a request in 5 s. The run is stopped once every healthy page has been served, and each is checked."""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--hosts", type=int, default=10_000, help="default: %(default)s")
    parser.add_argument("--workers", type=int, default=32, help="default: %(default)s")
    parser.add_argument("--only", nargs="+", choices=["mixed", *TROUBLES], default=["mixed", *TROUBLES])


def run(options: Namespace) -> None:
    report.print_text(LEGEND)
    results = {kind: _pace(kind, options) for kind in ["well", *options.only]}
    rows = [
        {
            "Every tenth host is": kind,
            "Healthy pages a second": f"{rate:,.0f}",
            "Ratio": f"{rate / results['well'][0]:.2f}x",
            "Most descriptors": f"{descriptors:,}",
        }
        for kind, (rate, descriptors) in results.items()
    ]
    report.print_table(f"{options.hosts:,} hosts, {options.workers} workers", rows)


def _pace(trouble: str, options: Namespace) -> tuple[float, int]:
    """In the baseline, the healthy hosts' pace is what they get while the tenth take their own share."""
    with serve_many() as port, temporary_workspace() as workspace, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        urls, healthy = [], set()
        for n in range(options.hosts):
            kind = "well" if n % 10 else TROUBLES[n // 10 % 4] if trouble == "mixed" else trouble
            host = f"127.1.{n // 250}.{n % 250 + 1}:{closed.getsockname()[1] if kind == 'dead' else port}"
            urls += (pages := [f"http://{host}/{kind}/{page}" for page in range(PAGES_A_HOST)])
            healthy.update(pages if n % 10 else ())
        pool = {"queue": "q", "script": "a.py", "concurrency": options.workers, "throttle": 0}
        workspace.write_json("queues.json", {"pools": [pool | {"browser": {"render": "http"}}]})
        workspace.write("a.py", SCRIPT)
        measure(workspace.guida("enqueue", "q", "--file", workspace.write("urls.txt", "\n".join(urls))))
        command, descriptors = workspace.guida("workers", "start", "--grace", "1s"), 0
        with subprocess.Popen(
            command, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as guida:
            while (
                len(times := page_times(port)) < sum("/well/" in url for url in urls) and guida.poll() is None
            ):
                descriptors = max(descriptors, psutil.Process(guida.pid).num_fds())
                time.sleep(1)
            time.sleep(1)
            guida.terminate()
        stored = map(json.loads, measure(workspace.guida("store", "export", "pages")).stdout.splitlines())
        if lost := healthy - {row["key"] for row in stored if row["key"].endswith(row["data"])}:
            raise BenchmarkError(f"{trouble}: {len(lost)} healthy pages are missing, such as {min(lost)}")
    return len(healthy) / (max(times) - min(times)), descriptors
