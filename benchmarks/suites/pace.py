"""Pages from a host with a rate limit: a pool with no throttle, beside Scrapy and Crawlee. And an outage."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import get_args

from benchmarks import report
from benchmarks.measure import Measurement, measure
from benchmarks.peers import python_peer
from benchmarks.target import Behaviour, Limiter, serve_target
from benchmarks.workspace import Workspace, temporary_workspace

PROGRAMS = Path(__file__).parents[1] / "contenders" / "pace"
WORKERS = 8
SECONDS_OF_PAGES = 30
FASTEST_IN_A_BROWSER = 50
OUTAGE = Behaviour(latency=0.05, fails_after=300, outage=30)

LEGEND = f"""\
Each contender has {WORKERS} workers and is told nothing of the limit. The host answers 429 with `Retry-After: 1`,
and lets a second's worth through at once, so the ideal time is {SECONDS_OF_PAGES - 1} s. Time includes start and
exit. The peers use no browser. *Polite* is Scrapy's AutoThrottle, and Crawlee's `ThrottlingRequestManager`."""

Contender = Callable[[Workspace, list[str]], Measurement]


def _guida(script: str, workspace: Workspace, urls: list[str]) -> Measurement:
    workspace.write(script, (PROGRAMS / script).read_text())
    pool = {"queue": "pages", "script": script, "concurrency": WORKERS, "throttle": 0}
    workspace.write_json("queues.json", {"pools": [pool]})
    measure(workspace.guida("enqueue", "pages", "--file", workspace.write("urls.txt", "\n".join(urls))))
    return measure(workspace.guida("workers", "start", "--drain", "--json"))


def _peer(name: str, program: str, mode: str, workspace: Workspace, urls: list[str]) -> Measurement:
    listed = workspace.write("urls.txt", "\n".join(urls))
    return measure([python_peer(name).interpreter, PROGRAMS / program, listed, mode], cwd=workspace.path)


CONTENDERS: dict[str, Contender] = {
    "guida-nav": partial(_guida, "guida_nav.js"),
    "guida-http": partial(_guida, "guida_http.py"),
    "scrapy": partial(_peer, "scrapy", "scrapy_spider.py", "default"),
    "scrapy-polite": partial(_peer, "scrapy", "scrapy_spider.py", "polite"),
    "crawlee": partial(_peer, "crawlee", "crawlee_crawler.py", "default"),
    "crawlee-polite": partial(_peer, "crawlee", "crawlee_crawler.py", "polite"),
}


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--limits", nargs="*", type=int, default=[20, 3, 200], help="requests a second")
    parser.add_argument("--limiters", nargs="+", choices=get_args(Limiter), default=["bucket", "fixed"])
    parser.add_argument(
        "--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS), help="default: all"
    )
    parser.add_argument("--no-outage", action="store_true", help="leave the outage out")


def run(options: Namespace) -> None:
    peers = dict.fromkeys(name.partition("-")[0] for name in options.only if not name.startswith("guida"))
    report.print_text("".join(f"{name} {python_peer(name).version}. " for name in peers) + LEGEND)
    for limit, limiter in product(options.limits, options.limiters):
        names = [name for name in options.only if name != "guida-nav" or limit <= FASTEST_IN_A_BROWSER]
        if rows := [_against_limit(name, limit, limiter) for name in names]:
            report.print_table(f"{limit * SECONDS_OF_PAGES} pages at {limit} a second ({limiter})", rows)
    if not options.no_outage and (
        rows := [_through_outage(n) for n in options.only if n.startswith("guida")]
    ):
        report.print_table(f"600 pages, with the port closed for {OUTAGE.outage:g} s halfway", rows)


def _against_limit(name: str, limit: int, limiter: Limiter) -> dict[str, str]:
    pages = limit * SECONDS_OF_PAGES
    with serve_target(Behaviour(limit, limiter)) as target, temporary_workspace() as workspace:
        seconds = CONTENDERS[name](workspace, target.urls(pages)).seconds
        account = target.account()
    report.progress(f"{name}, {limit} a second ({limiter}): {seconds:.1f} s")
    got = len(set(account.served))
    return {
        "Contender": name,
        "Pages": str(got),
        "Seconds": f"{seconds:.1f}",
        "Of the ideal": f"{seconds / (SECONDS_OF_PAGES - 1):.2f}x" if got == pages else "-",
        "Refusals": str(account.refusals),
    }


def _through_outage(name: str) -> dict[str, str]:
    with serve_target(OUTAGE) as target, temporary_workspace() as workspace:
        drain = CONTENDERS[name](workspace, target.urls(600))
    [queue] = json.loads(drain.stdout)["queues"]
    return {
        "Contender": name,
        "Done": str(queue["done"]),
        "Dead": str(queue["dead"]),
        "Attempts lost": str(queue["retried"]),
        "Seconds": f"{drain.seconds:.1f}",
    }
