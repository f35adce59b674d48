"""Browser pages a second in four tabs: guida beside Crawlee for Python and puppeteer-cluster."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from dataclasses import dataclass
from itertools import product
from typing import get_args

from benchmarks import processor, report
from benchmarks.contenders.pages import CONTENDERS, PEERS, TABS, Contender, Job, Outcome
from benchmarks.measure import MEMORY_KIND, BenchmarkError, measure
from benchmarks.peers import NODE
from benchmarks.site import Rendering, serve_site
from benchmarks.workspace import temporary_workspace
from guida_cli.pages.chromium.locate import find_browser

FEWEST_PAGES = 5 * TABS
KEEP_THEIR_PROCESSES = ("guida", "guida-python", "puppeteer-reused", "devtools")

LEGEND = f"""\
Rates are pages a second, and every result had the right title for its URL. *Whole* counts from the list of
URLs to the printed results, start and exit included. *Steady* is what the site saw after the first tenth of
the pages. Memory is the peak {MEMORY_KIND} of the process tree. Ratios are to the fastest peer in a built-in
mode; *custom tab reuse* is a concurrency class written for this benchmark, and shown for reference."""


@dataclass(frozen=True)
class Cell:
    """The conditions that the rows of one table share."""

    rendering: Rendering
    images: bool
    pages: int
    browser: str

    def __str__(self) -> str:
        return f"{self.pages} {self.rendering}-rendered pages, images {'on' if self.images else 'off'}"


@dataclass(frozen=True)
class Figures:
    label: str
    whole_rate: float
    steady_rate: float
    images_a_page: float
    peak_bytes: int
    cost: dict[str, float]


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--pages", type=_page_count, default=500, help="pages a run (default: %(default)s)")
    for option, choices in {
        "--rendering": get_args(Rendering),
        "--images": ("on", "off"),
        "--only": tuple(CONTENDERS),
    }.items():
        parser.add_argument(option, nargs="+", choices=choices, default=choices, help="default: all")


def run(options: Namespace) -> None:
    browser = str(find_browser())
    contenders = {name: CONTENDERS[name]() for name in options.only}
    browser_version, node_version = (measure([tool, "--version"]).stdout.strip() for tool in (browser, NODE))
    report.print_text(f"{browser_version}, Node {node_version}, {TABS} tabs.\n{LEGEND}")

    for rendering, images in product(options.rendering, options.images):
        cell = Cell(rendering, images == "on", options.pages, browser)
        figures = {name: _time(contender, cell) for name, contender in contenders.items()}
        peers = [figures[name] for name in PEERS if name in figures]
        limit = figures.get("devtools")
        report.print_table(str(cell), [_row(each, peers, limit) for each in figures.values()])
        costs = {each.label: each.cost for name, each in figures.items() if name in KEEP_THEIR_PROCESSES}
        processor.print_costs(costs)


def _page_count(text: str) -> int:
    if not text.isdecimal() or int(text) < FEWEST_PAGES:
        raise ArgumentTypeError(f"a rate takes a whole number of pages, {FEWEST_PAGES} or more")
    return int(text)


def _time(contender: Contender, cell: Cell) -> Figures:
    with serve_site() as site, temporary_workspace() as workspace:
        titles = site.titles(cell.rendering, cell.pages)
        outcome = contender.run(Job(list(titles), cell.rendering, cell.images, cell.browser), workspace)
        traffic = site.traffic()

    run_name = f"{contender.label}, {cell}"
    _check_titles(run_name, outcome, titles)
    if bool(traffic.images) != cell.images:
        raise BenchmarkError(f"{run_name}: the site served {traffic.images} images.")
    if len(traffic.page_times) != cell.pages:
        # Repeated visits would count towards the steady rate.
        raise BenchmarkError(f"{run_name}: the site served {len(traffic.page_times)} pages.")

    report.progress(f"{run_name}: {outcome.measurement.seconds:.1f} s")
    return Figures(
        label=contender.label,
        whole_rate=cell.pages / outcome.measurement.seconds,
        steady_rate=traffic.steady_rate(),
        images_a_page=traffic.images / cell.pages,
        peak_bytes=outcome.measurement.peak_bytes,
        cost=processor.cost_of_a_page(outcome.measurement.readings, traffic.page_times),
    )


def _check_titles(run_name: str, outcome: Outcome, titles: dict[str, str]) -> None:
    wanted = Counter[tuple[str, str | None]](titles.items())
    got = Counter(outcome.titles)
    if got != wanted:
        missing, unwanted = list(wanted - got), list(got - wanted)
        raise BenchmarkError(
            f"{run_name}: {len(missing)} right results are missing {missing[:2]}, "
            f"and {len(unwanted)} are wrong or doubled {unwanted[:2]}."
        )


def _row(figures: Figures, peers: list[Figures], limit: Figures | None) -> dict[str, str]:
    return {
        "Contender": figures.label,
        "Whole": f"{figures.whole_rate:.1f}",
        "Whole ratio": _ratio(figures.whole_rate, [peer.whole_rate for peer in peers]),
        "Steady": f"{figures.steady_rate:.1f}",
        "Steady ratio": _ratio(figures.steady_rate, [peer.steady_rate for peer in peers]),
        "Of the limit": f"{figures.steady_rate / limit.steady_rate:.0%}" if limit else "-",
        "Images a page": f"{figures.images_a_page:.1f}",
        "Memory": f"{figures.peak_bytes / 1e6:.0f} MB" if figures.peak_bytes else "-",
    }


def _ratio(rate: float, peer_rates: list[float]) -> str:
    return f"{rate / max(peer_rates):.2f}x" if peer_rates else "-"
