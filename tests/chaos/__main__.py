"""Runs each scenario at full size, on each database."""

import time
from argparse import ArgumentParser
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.chaos import billing, crawl, operator
from tests.harness import Project
from tests.postgres import Postgres

SCENARIOS = {"crawl": (crawl.run, 200), "billing": (billing.run, 1000), "operator": (operator.run_many, 12)}
STORES = ["sqlite", "postgres"]

parser = ArgumentParser(prog="python -m tests.chaos", description=__doc__)
parser.add_argument("--scenario", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
parser.add_argument("--store", nargs="+", choices=STORES, default=STORES)
parser.add_argument("--items", type=int, default=20_000)
parser.add_argument(
    "--signals", type=int, help="by default 200 for the crawl, 1,000 for billing, and 12 operators"
)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--keep", type=Path, help="a folder in which to leave the workspaces and their logs")
options = parser.parse_args()

for name in options.scenario:
    run, signals = SCENARIOS[name]
    for store in options.store:
        with ExitStack() as stack:
            url = stack.enter_context(closing(Postgres())).new_database() if store == "postgres" else None
            parent = options.keep or Path(stack.enter_context(TemporaryDirectory(prefix="guida-chaos-")))
            (folder := parent.absolute() / f"{name}-{store}").mkdir(parents=True)
            project = stack.enter_context(closing(Project(folder, url)))
            started = time.monotonic()
            account = run(project, size=options.items, signals=options.signals or signals, seed=options.seed)
            print(f"{name} on {store}: {account} It took {time.monotonic() - started:.0f} s.", flush=True)
