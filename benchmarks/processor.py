"""Where a run's processor time goes: milliseconds a page, by kind of process."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

from benchmarks import report

# The first sign that a command line shows names the process.
SIGNS = {
    "--type=renderer": "Renderer",
    "chrom": "Rest of Chromium",
    "run-driver": "Playwright's driver",
    "node": "Node",
    "": "Python",
}


@dataclass(frozen=True)
class Reading:
    at: float
    seconds: dict[tuple[str, int], float]
    """Processor time so far, by each process's kind and id."""


def read(processes: Iterable[psutil.Process]) -> Reading:
    seconds = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            command, times = " ".join(process.cmdline()).lower(), process.cpu_times()
            kind = next(kind for sign, kind in SIGNS.items() if sign in command)
            seconds[kind, process.pid] = times.user + times.system
    return Reading(time.monotonic(), seconds)


def cost_of_a_page(readings: Sequence[Reading], page_times: Sequence[float]) -> dict[str, float]:
    """Between the first and last readings that fall among the pages. Empty if there are not two.

    A process that came and went between two readings is missed, so this suits only contenders that keep theirs.
    """
    among = [reading for reading in readings if page_times[0] < reading.at < page_times[-1]]
    if len(among) < 2:
        return {}
    first, last = among[0], among[-1]
    pages = sum(first.at < at <= last.at for at in page_times)
    latest = {process: seconds for reading in among for process, seconds in reading.seconds.items()}
    cost = dict.fromkeys(SIGNS.values(), 0.0)
    for process, seconds in latest.items():
        cost[process[0]] += (seconds - first.seconds.get(process, 0)) * 1000 / pages
    return cost


def print_costs(costs: dict[str, dict[str, float]]) -> None:
    kinds = [kind for kind in SIGNS.values() if any(cost.get(kind) for cost in costs.values())]
    rows = [
        {
            "Contender": label,
            **{kind: f"{cost[kind]:.2f}" for kind in kinds},
            "All": f"{sum(cost.values()):.2f}",
        }
        for label, cost in costs.items()
        if cost
    ]
    if rows:
        report.print_table("Milliseconds of processor time a page", rows)
