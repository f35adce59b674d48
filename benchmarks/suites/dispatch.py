"""The regulator against a server of 8 instances at 200 ms: its ramp, its profile, a slowdown and an outage."""

import json
import subprocess
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from benchmarks import report
from benchmarks.measure import BenchmarkError, measure
from benchmarks.suites.pace import PROGRAMS
from benchmarks.target import Behaviour, Target, serve_target
from benchmarks.workspace import Workspace, temporary_workspace

CHILDREN, INSTANCES, LATENCY = 2000, 8, 0.2
IDEAL = CHILDREN * LATENCY / INSTANCES

CONFIG = f"""
[servers.payments]
url = "{{url}}"
instances = {INSTANCES}

[dispatchers.charge]
child = "child.py"
source = "records.jsonl"
template = "agile"
"""


@dataclass(frozen=True)
class Bench:
    workspace: Workspace
    target: Target

    def command(self, verb: str) -> list[Any]:
        return list(self.workspace.guida("dispatch", verb, "charge", "--json"))

    def ask(self, verb: str) -> Any:
        return json.loads(measure(self.command(verb)).stdout)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), help="default: all")


def run(options: Namespace) -> None:
    report.print_text(
        f"{CHILDREN} children, `agile`, from the default block and pause. The ideal time is {IDEAL:g} s. "
        "Times include start and exit."
    )
    for case in options.cases:
        CASES[case]()


@contextmanager
def _bench(behaviour: Behaviour) -> Iterator[Bench]:
    with serve_target(behaviour) as target, temporary_workspace() as workspace:
        workspace.write("schedules.toml", CONFIG.format(url=target.url))
        workspace.write("child.py", (PROGRAMS / "guida_child.py").read_text())
        workspace.write_json_lines("records.jsonl", ({"url": url} for url in target.urls(CHILDREN)))
        yield Bench(workspace, target)


def _learning() -> None:
    rows = []
    with _bench(Behaviour(latency=LATENCY)) as bench:
        for number, label in enumerate(["First", "From its profile"], 1):
            forecast = bench.ask("preview")
            seconds = measure(bench.command("start")).seconds
            account = bench.target.account()
            if sorted(account.served) != sorted([*range(CHILDREN)] * number):
                raise BenchmarkError("the server did not get each record once.")
            rows.append(
                {
                    "Run": label,
                    "Seconds": f"{seconds:.1f}",
                    "Of the ideal": f"{seconds / IDEAL:.2f}x",
                    "Most calls at once": str(account.most_at_once),
                    "Forecast": f"{forecast['seconds']:.1f} s, {forecast['light']}",
                    "Forecast's error": f"{forecast['seconds'] / seconds - 1:+.0%}",
                }
            )
    report.print_table("A steady server", rows)


def _slowdown() -> None:
    with _bench(Behaviour(latency=LATENCY, slows_after=CHILDREN // 2)) as bench:
        measure(bench.command("start"))
        monitor, slowed_at = bench.ask("monitor"), bench.target.account().slowed_at
    assert slowed_at
    _print_decisions("The server's speed halves midway, so that 200% fits it", monitor, slowed_at)


def _outage() -> None:
    with _bench(Behaviour(latency=LATENCY, fails_after=CHILDREN // 2, outage=30)) as bench:
        # Calls that the outage cuts off are unknown, which is an exit code of 1.
        subprocess.run(bench.command("start"), capture_output=True, env={}, check=False)
        monitor, served = bench.ask("monitor"), bench.target.account().served
    status = monitor["status"]
    _print_decisions("The port closes for 30 s midway", monitor, _instant(status["startedAt"]))
    report.print_text(
        f"It ended {status['state']}: {status['succeeded']} succeeded, {status['failed']} failed, "
        f"{status['unknown']} unknown. The server got {len(served) - len(set(served))} records twice."
    )


def _print_decisions(title: str, monitor: Any, origin: float) -> None:
    rows = [
        {"Decision": one["reason"], "Second": f"{_instant(one['at']) - origin:+.1f}"}
        for one in monitor["decisions"]
    ]
    report.print_table(title, rows)


def _instant(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


CASES = {"learning": _learning, "slowdown": _slowdown, "outage": _outage}
