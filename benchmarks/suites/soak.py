"""A long browser run: memory and speed in each tenth of it."""

import time
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

import psutil

from benchmarks import report
from benchmarks.contenders.pages import CONTENDERS, Job
from benchmarks.measure import MEMORY_KIND, BenchmarkError, bytes_in_use
from benchmarks.site import serve_site
from benchmarks.workspace import temporary_workspace
from guida_cli.pages.chromium.locate import find_browser


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--pages", type=int, default=20_000, help="default: %(default)s")


def run(options: Namespace) -> None:
    samples: list[tuple[float, int, float]] = []
    with serve_site() as site, temporary_workspace() as workspace, ThreadPoolExecutor(1) as runner:
        others = set(psutil.Process().children(recursive=True))
        titles = site.titles("server", options.pages)
        job = Job(list(titles), "server", True, str(find_browser()))
        crawl = runner.submit(CONTENDERS["guida"]().run, job, workspace)
        while not crawl.done():
            time.sleep(2)
            guidas = set(psutil.Process().children(recursive=True)) - others
            samples.append((time.monotonic(), sum(map(bytes_in_use, guidas)), _yardstick()))
        times = site.traffic().page_times
    if sorted(crawl.result().titles) != sorted(titles.items()):
        raise BenchmarkError("guida's results are wrong, missing or doubled.")
    rows = []
    for tenth in range(10):
        part = times[len(times) * tenth // 10 : len(times) * (tenth + 1) // 10]
        within = [sample for sample in samples if part[0] <= sample[0] <= part[-1]] or samples[-1:]
        memory = [size / 1e6 for _, size, _ in within]
        rows.append(
            {
                "Tenth": str(tenth + 1),
                "Pages a second": f"{len(part) / (part[-1] - part[0]):.1f}",
                "Mean memory": f"{mean(memory):.0f} MB",
                "Peak": f"{max(memory):.0f} MB",
                "Yardstick": f"{mean(seconds for *_, seconds in within) * 1000:.1f} ms",
            }
        )
    report.print_text(
        f"Memory is the {MEMORY_KIND} of Python, Node and Chromium together. The yardstick is the processor "
        "time of a fixed job, run alongside: it rises when the machine itself slows down."
    )
    report.print_table(f"{options.pages:,} pages in four tabs, images on", rows)


def _yardstick() -> float:
    started = time.thread_time()
    sorted({str(number): number for number in range(30_000)})
    return time.thread_time() - started
