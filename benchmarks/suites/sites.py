"""Real manuals with no browser: text and links beside Scrapy, and Markdown beside crawlberg and Crawl4AI."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from benchmarks import report
from benchmarks.contenders.crawls import Contender, GuidaCrawl, GuidaScript, Job, PeerProgram, Records
from benchmarks.manuals import MANUALS, Page, folder_of, pages_of, serve_folder
from benchmarks.measure import BenchmarkError
from benchmarks.peers import python_peer
from benchmarks.workspace import temporary_workspace

WORKERS = 16
LIST_SHARE = 4
"""Crawl4AI is slow, so it gets one page in so many."""
LEGEND = f"""\
Pages a second over the whole command, {WORKERS} at once, following links from the index; the best of the runs.
In brackets is the ratio to the first contender, and after that how many pages were missing or wrong."""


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


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--runs", type=int, default=2, help="default: %(default)s")
    for option, choices in {
        "--sites": tuple(MANUALS),
        "--jobs": tuple(JOBS),
        "--only": tuple({name: None for job in JOBS.values() for name in job}),
    }.items():
        parser.add_argument(option, nargs="+", choices=choices, default=choices, help="default: all")


def run(options: Namespace) -> None:
    report.print_text(LEGEND)
    truths = {site: pages_of(folder_of(site)) for site in options.sites}
    for job in options.jobs:
        contenders = [make() for name, make in JOBS[job].items() if name in options.only]
        rows = [{"Contender": contender.label} for contender in contenders]
        for site, truth in truths.items():
            with serve_folder(folder_of(site)) as url:
                figures = [max(_time(one, url, truth) for _ in range(options.runs)) for one in contenders]
            for row, (rate, wrong) in zip(rows, figures, strict=True):
                cell = f"{rate:,.0f} ({rate / figures[0][0]:.2f}x){f', {wrong} wrong' if wrong else ''}"
                row[f"{site}, {len(truth):,} pages"] = cell
        report.print_table(job, rows)


def _time(contender: Contender, url: str, truth: dict[str, Page]) -> tuple[float, int]:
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
    return max(len(truth) - len(wrong), len(records) if wrong else 0) / measurement.seconds, len(wrong)


def _wrong(records: Records, url: str, truth: dict[str, Page]) -> list[str]:
    found = {record["url"].removeprefix(url): record for record in records}

    def is_right(path: str, page: Page) -> bool:
        if not (record := found.get(path) or found.get(path.removesuffix("index.html"))):
            return False
        has_links = "links" not in record or {url + link for link in page.links} <= set(record["links"])
        has_title = " ".join((record["title"] or "").split()) == page.title
        return has_links and has_title and page.word in record.get("text", record.get("markdown"))

    return [path for path, page in truth.items() if not is_right(path, page)]
