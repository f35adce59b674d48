"""Links that never end, and large sites that only look so."""

import re
from datetime import date, timedelta
from itertools import count
from urllib.parse import parse_qsl, quote, urlencode

import pytest

from guida_cli.rules.crawls.scope import Patterns
from tests.engine.crawls.site import page

WORDS = ["".join(chr(97 + int(digit)) for digit in f"{n:04}") for n in range(1200)]
VISITORS = count()


def calendar(path):
    day = date.fromisoformat(path[-10:] if path[-1].isdigit() else "2027-01-01")
    near = [day + timedelta(days) for days in (-30, -1, 1, 30)]
    return page(f"{day:%A, %d %B %Y}", *(f"/trap/?day={one}" for one in near))


def facets(path):
    chosen = parse_qsl(path.partition("?")[2])
    links = [urlencode([*chosen, (name, value)]) for name in ("colour", "size", "sort") for value in "abcd"]
    return page(f"Shoes {chosen}", *(f"/trap/?{query}" for query in links))


def folders(path):
    chosen = set(path.split("/")[2:-1])
    return page(
        "Shoes", *("/trap/" + "".join(f"{one}/" for one in sorted({*chosen, word})) for word in WORDS[:12])
    )


def counter(path):
    chosen = dict(parse_qsl(path.partition("?")[2]))
    links = [urlencode(chosen | {name: value}) for name in "abcdefgh" for value in ("red", "blue")]
    return page(f"Visitor {next(VISITORS)}", *(f"/trap/?{query}" for query in links))


def way_back(path):
    return page("Welcome", *(f"/trap/{to}?next={quote(path, safe='')}" for to in ("join", "enter")))


TRAPS = {
    "calendar": calendar,
    "facets": facets,
    "facets-in-folders": folders,
    "facets-with-a-counter": counter,
    "facets-in-a-way-back": way_back,
    "repeats": lambda path: page("Again", "more/", "here/"),
    "endless": lambda path: page("No results", f"/trap/?page={int(path.partition('=')[2] or 0) + 1}"),
}


@pytest.mark.parametrize("kind", TRAPS)
def test_a_crawl_ends_by_itself_and_suggests_the_exclude(crawl, site, kind):
    site.pages = {"/": page("Home", "/trap/", "/a"), "/a": page("A")}
    site.otherwise = lambda path: TRAPS[kind](path) if "trap" in path else 404
    report = crawl.declare().run()
    assert report["complete"] and "/a" in crawl.records()
    assert 20 < len(site.hits()) < (1100 if kind == "endless" else 350)
    assert kind.partition("-")[0] in {one["reason"] for one in report["leftOut"]}
    for one in report["leftOut"]:
        pattern = Patterns([one["exclude"]])
        assert pattern.match(one["example"]) and not pattern.match(f"{site.url}/trap/")


def test_a_calendar_s_empty_days_are_not_stored(crawl, site):
    site.pages = {"/": page("Home", "/trap/")}
    site.pages["/trap/?day=2027-01-31"] = page("Tea party", "/trap/?day=2027-02-01")
    site.otherwise = lambda path: calendar(path) if "trap" in path else 404
    crawl.declare().run()
    # The first page's own links are ordinary ones.
    assert len(crawl.records()) == 2 + 4 and "Tea party" in str(crawl.records())


def test_a_list_is_read_in_one_order_only(crawl, site):
    """Its headings add to the order that it has, as Redmine's do."""

    def answer(path):
        asked = dict(parse_qsl(path.partition("?")[2]))
        number, order = int(asked.get("page", 1)), asked.get("sort", "id")
        links = [f"/list?{urlencode(asked | {'sort': f'{by},{order}'})}" for by in WORDS[:8]]
        links += [f"/list?{urlencode(asked | {'per_page': 50})}", f"/?order={number}"]
        return page(WORDS[number], *links, *[f"/list?page={number + 1}&sort={order}"] * (number < 3))

    site.pages = {"/": page("Home", "/list"), **{f"/?order={n}": page(f"Order {n}") for n in (1, 2, 3)}}
    site.pages["/robots.txt"], site.otherwise = 404, answer
    report = crawl.declare().run()
    assert (report["pages"], {one["reason"] for one in report["leftOut"]}) == (7, {"sorted"})


def test_long_runs_of_real_pages_are_no_traps(crawl, site):
    def answer(path):
        if found := re.fullmatch(r"/comic/(.*)", path):
            day = date.fromisoformat(found[1])
            number = (day - date(2020, 1, 1)).days
            return page(WORDS[number], *[f"/comic/{day + timedelta(1)}"] * (number < 149))
        if found := re.fullmatch(r"/list\?kind=tea&page=(\d+)", path):
            number = int(found[1])
            items = [f"/show?route=item&id={2 * number + n}" for n in range(2)]
            return page("Teas", *items, *[f"/list?kind=tea&page={number + 1}"] * (number < 149))
        return page(f"Item {path.rpartition('=')[2]}") if "show" in path else 404

    site.pages, site.otherwise = {"/": page("Home", "/comic/2020-01-01", "/list?kind=tea&page=0")}, answer
    report = crawl.declare().run()
    assert (report["pages"], report["leftOut"]) == (1 + 150 + 150 + 300, [])


def test_one_script_serves_real_pages_beside_its_sorted_and_repeated_ones(crawl, site):
    """As OpenCart, a forum and a wiki do from index.php."""

    def answer(path):
        asked = dict(parse_qsl(path.partition("?")[2]))
        shelves = [f"/index.php?route=shelf&path={n}" for n in range(8)]
        if "id" in asked:
            return page(WORDS[int(asked["id"])], *shelves, f"/index.php?topic={asked['id']}.0")
        if topic := asked.get("topic", "").partition(".")[0]:
            return page(WORDS[500 + int(topic)], *(f"/index.php?topic={topic}.msg{n}" for n in range(10)))
        shelf, number = int(asked.get("path", 0)), int(asked.get("page", 0))
        ids = range(shelf * 12 + number * 4, shelf * 12 + number * 4 + 4)
        links = [f"{shelves[shelf]}&sort={by}&order={way}" for by in WORDS[:5] for way in ("up", "down")]
        links += [f"/index.php?route=item&id={id}" for id in ids]
        return page("Shelf", *shelves, *links, *[f"{shelves[shelf]}&page={number + 1}"] * (number < 2))

    site.pages, site.otherwise = {"/robots.txt": 404}, answer
    report = crawl.declare().run()
    assert {one["title"] for one in crawl.records().values()} == {"Shelf", *WORDS[:96], *WORDS[500:596]}
    suggested = [one["exclude"] for one in report["leftOut"]]
    assert "/index.php?topic=*.msg*" in suggested
    again = crawl.declare(exclude=suggested).run()
    assert again["leftOut"] == [] and again["pages"] >= 2 * 96
