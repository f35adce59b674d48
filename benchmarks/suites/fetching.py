"""Pages a second with no browser: `render: "http"` beside Scrapy."""

from argparse import ArgumentParser, Namespace

from benchmarks import processor, report
from benchmarks.contenders.pages import Contender, Guida, Job, PeerProgram
from benchmarks.measure import BenchmarkError
from benchmarks.peers import python_peer
from benchmarks.site import serve_site
from benchmarks.workspace import temporary_workspace

LEGEND = """\
The scripts and pages are those of the `pages` benchmark. Time runs from the list of URLs to the printed results,
start and exit included, and every title is checked. Scrapy keeps its queue in memory; guida's is on disk."""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--pages", type=int, default=20_000, help="default: %(default)s")
    parser.add_argument(
        "--workers", type=int, default=16, help="requests at once (default: Scrapy's, %(default)s)"
    )


def run(options: Namespace) -> None:
    scrapy = python_peer("scrapy")
    report.print_text(LEGEND)
    contenders = [
        PeerProgram(f"Scrapy {scrapy.version}", scrapy, "scrapy_spider.py"),
        Guida("guida, JavaScript", "guida_script.js", render="http"),
        Guida("guida, Python", "guida_script.py", render="http"),
    ]
    rates, costs = {}, {}
    for contender in contenders:
        rates[contender.label], costs[contender.label] = _rate_and_cost(contender, options)
    baseline = rates[contenders[0].label]
    rows = [
        {"Contender": label, "Pages a second": f"{rate:,.0f}", "Ratio": f"{rate / baseline:.2f}x"}
        for label, rate in rates.items()
    ]
    report.print_table(f"{options.pages:,} pages, {options.workers} at once", rows)
    processor.print_costs(costs)


def _rate_and_cost(contender: Contender, options: Namespace) -> tuple[float, dict[str, float]]:
    with serve_site() as site, temporary_workspace() as workspace:
        titles = site.titles("server", options.pages)
        outcome = contender.run(Job(list(titles), "server", False, "", options.workers), workspace)
        cost = processor.cost_of_a_page(outcome.measurement.readings, site.traffic().page_times)
    if sorted(outcome.titles) != sorted(titles.items()):
        raise BenchmarkError(f"{contender.label}: results are wrong, missing or doubled.")
    return options.pages / outcome.measurement.seconds, cost
