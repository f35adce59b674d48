"""Real manuals with no browser: text and links beside Scrapy, and Markdown beside crawlberg and Crawl4AI."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks import report
from benchmarks.contenders.crawls import Contender, GuidaCrawl, GuidaScript, Job, PeerProgram, Records
from benchmarks.manuals import MANUALS, Page, folder_of, pages_of, serve_folder
from benchmarks.measure import BenchmarkError
from benchmarks.peers import python_peer
from benchmarks.workspace import temporary_workspace

WORKERS = 16
LARGE = 5000
LIST_SHARE = 4
"""Crawl4AI is slow, so it gets one page in so many."""
LEGEND = f"""\
Pages a second over the whole command, {WORKERS} at once, following links from the index; the best of the runs.
In brackets is the ratio to the first contender. Then come the peak PSS of its processes, and how many
pages were missing or wrong."""


def _peer(name: str, label: str, program: str) -> PeerProgram:
    peer = python_peer(name)
    return PeerProgram(f"{label} {peer.version}", peer, program)


JOBS: dict[str, dict[str, Callable[[], Contender]]] = {
    "text": {
        "scrapy": lambda: _peer("scrapy", "Scrapy", "scrapy_text.py"),
        "guida": lambda: GuidaScript("guida, Python", "guida_text.py"),
        "guida-js": lambda: GuidaScript("guida, JavaScript", "guida_text.js"),
    },
    "markdown": {
        "crawlberg": lambda: _peer("crawlberg", "crawlberg", "crawlberg_markdown.py"),
        "guida": lambda: GuidaCrawl("guida crawl"),
        "crawl4ai": lambda: _peer("crawl4ai", "Crawl4AI", "crawl4ai_markdown.py"),
    },
}


class Figure(NamedTuple):
    pages_a_second: float
    wrong: int
    peak_bytes: int


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--runs", type=int, default=2, help="default: %(default)s; a large manual gets one")
    for option, choices in {"--sites": tuple(MANUALS), "--jobs": tuple(JOBS)}.items():
        parser.add_argument(option, nargs="+", choices=choices, default=choices, help="default: all")
    names = tuple({name: None for job in JOBS.values() for name in job})
    quick = [name for name in names if name != "crawl4ai"]
    parser.add_argument("--only", nargs="+", choices=names, default=quick, help="default: all but crawl4ai")


def run(options: Namespace) -> None:
    report.print_text(LEGEND)
    truths = {site: pages_of(folder_of(site)) for site in options.sites}
    for job in options.jobs:
        contenders = [make() for name, make in JOBS[job].items() if name in options.only]
        by_site = {site: _figures(contenders, site, truth, options.runs) for site, truth in truths.items()}
        rows = []
        for place, contender in enumerate(contenders):
            row, ratios = {"Contender": contender.label}, []
            for site, figures in by_site.items():
                ratios.append(figures[place].pages_a_second / figures[0].pages_a_second)
                row[f"{site}, {len(truths[site]):,} pages"] = _cell(figures[place], ratios[-1])
            rows.append(row | {"Geometric mean": f"{geometric_mean(ratios):.2f}x"})
        report.print_table(job, rows)


def _figures(contenders: list[Contender], site: str, truth: dict[str, Page], runs: int) -> list[Figure]:
    runs = 1 if len(truth) > LARGE else runs
    with serve_folder(folder_of(site)) as url:
        return [max(_time(one, url, truth) for _ in range(runs)) for one in contenders]


def _cell(figure: Figure, ratio: float) -> str:
    memory = f", {figure.peak_bytes / 1e6:.0f} MB" if figure.peak_bytes else ""
    wrong = f", {figure.wrong} wrong" if figure.wrong else ""
    return f"{figure.pages_a_second:,.0f} ({ratio:.2f}x){memory}{wrong}"


def _time(contender: Contender, url: str, truth: dict[str, Page]) -> Figure:
    start = ["/index.html"]
    if "Crawl4AI" in contender.label:
        truth = {path: truth[path] for path in list(truth)[::LIST_SHARE]}
        start = list(truth)
    with temporary_workspace() as workspace:
        measurement, records = contender.run(Job([url + path for path in start], WORKERS), workspace)
    wrong = _wrong(records, url, truth)
    report.progress(
        f"{contender.label}: {measurement.seconds:.2f} s, {len(records):,} records, wrong: {wrong[:3]}"
    )
    if wrong and not isinstance(contender, PeerProgram):
        raise BenchmarkError(
            f"{contender.label}: {len(wrong)} pages are missing or wrong, such as {wrong[0]}"
        )
    pages = max(len(truth) - len(wrong), len(records) if wrong else 0)
    return Figure(pages / measurement.seconds, len(wrong), measurement.peak_bytes)


def _wrong(records: Records, url: str, truth: dict[str, Page]) -> list[str]:
    found = {record["url"].removeprefix(url): record for record in records}

    def is_right(path: str, page: Page) -> bool:
        if not (record := found.get(path) or found.get(path.removesuffix("index.html"))):
            return False
        has_links = "links" not in record or {url + link for link in page.links} <= set(record["links"])
        has_title = " ".join((record["title"] or "").split()) == page.title
        return has_links and has_title and page.word in record.get("text", record.get("markdown"))

    return [path for path, page in truth.items() if not is_right(path, page)]
