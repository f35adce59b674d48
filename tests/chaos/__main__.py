"""Runs each scenario at full size, on each database. Each waits a good part of its time, so some run side by side."""

import os
import signal
import sys
import time
import traceback
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path
from subprocess import call
from tempfile import TemporaryDirectory

from tests.chaos import billing, crawl, operator
from tests.harness import Project
from tests.postgres import Postgres

# The longest first.
SCENARIOS = {"billing": (billing.run, 1000), "crawl": (crawl.run, 200), "operator": (operator.run_many, 12)}
STORES = ["sqlite", "postgres"]

parser = ArgumentParser(prog="python -m tests.chaos", description=__doc__)
parser.add_argument("--scenario", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
parser.add_argument("--store", nargs="+", choices=STORES, default=STORES)
parser.add_argument("--items", type=int, default=20_000)
parser.add_argument(
    "--signals", type=int, help="by default 200 for the crawl, 1,000 for billing, and 12 operators"
)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--jobs", type=int, default=os.cpu_count() + 1, help="how many run side by side")
parser.add_argument("--keep", type=Path, help="a folder in which to leave the workspaces and their logs")
options = parser.parse_args()


def run_here(name, store):
    run, signals = SCENARIOS[name]
    with ExitStack() as stack:
        url = stack.enter_context(closing(Postgres())).new_database() if store == "postgres" else None
        parent = options.keep or Path(stack.enter_context(TemporaryDirectory(prefix="guida-chaos-")))
        (folder := parent.absolute() / f"{name}-{store}").mkdir(parents=True)
        project = stack.enter_context(closing(Project(folder, url)))
        started = time.monotonic()
        try:
            account = run(project, size=options.items, signals=options.signals or signals, seed=options.seed)
        except Exception:
            print(f"{name} on {store} FAILED:\n{traceback.format_exc()}", flush=True)
            return 1
        print(f"{name} on {store}: {account} It took {time.monotonic() - started:.0f} s.", flush=True)
        return 0


def run_apart(name, store):
    """In a process of its own, since a scenario changes its environment."""
    return call([sys.executable, "-m", __package__, *sys.argv[1:], "--scenario", name, "--store", store])


runs = list(product(options.scenario, options.store))
if len(runs) == 1:
    # Its servers have process groups of their own, so it must live to stop them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(run_here(*runs[0]))
with ThreadPoolExecutor(options.jobs) as jobs:
    failed = sum(code != 0 for code in jobs.map(lambda run: run_apart(*run), runs))
print(f"{len(runs) - failed} of {len(runs)} runs passed.")
sys.exit(failed > 0)
