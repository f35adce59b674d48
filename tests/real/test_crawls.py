"""Whole-site crawls of two manuals under nginx, of Datasette, and of the standard library's calendar."""

import calendar
import json
import os
import random
import re
import shutil
import signal
import sqlite3
from collections import Counter
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urldefrag, urljoin

import pytest

from tests.engine.crawls.site import Site
from tests.harness import both_stores, until
from tests.real.conftest import REAL
from tests.real.test_manuals import MANUALS

WORKERS = 4


def manual(name):
    return max(Path("/usr/share/doc").glob(MANUALS[name]))


def reachable(root):
    """The pages that links lead to, by a walk of the files that shares no code with guida."""

    class Links(HTMLParser):
        def handle_starttag(self, tag, attributes):
            if tag == "a" or (tag == "link" and ("rel", "next") in attributes):
                path = urldefrag(urljoin(here, dict(attributes).get("href") or "")).url
                if path.endswith(".html") and path not in found and (root / path[1:]).is_file():
                    found.append(path)

    found = ["/index.html"]
    for here in found:
        Links().feed((root / here[1:]).read_text())
    return set(found)


def declare(project, url, render="http", **crawl):
    browser = {"render": render, "images": False}
    crawl = {"start": f"{url}/index.html"} | crawl
    project.pools({"queue": "q", "concurrency": WORKERS, "maxRetries": 1, "browser": browser, "crawl": crawl})


def pages_served(log):
    """Since the last call."""
    served = Counter(re.findall(r'"GET (\S+\.html) HTTP/1.1" (?:200|304)', log.read_text()))
    os.truncate(log, 0)
    return served


def kill_after(project, done):
    process = project.start("crawl", "q")
    until(lambda: done <= project.counts().done < done + 100 or process.poll() is not None)
    assert process.poll() is None, process.output()
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@pytest.mark.parametrize("render", ["http", "browser"])
@pytest.mark.parametrize("name", MANUALS)
def test_every_page_is_fetched_once_and_none_is_lost_to_ten_kills(
    project, serve_folder, tmp_path, name, render
):
    log, truth = tmp_path / "access.log", reachable(manual(name))
    url = serve_folder(manual(name), log)
    declare(project, url, render)
    [report] = project.json("crawl", "q", "-o", "out", code=None)["passes"]
    first = project.results("q")
    assert {key.removeprefix(url) for key in first} == truth and len(truth) > 500
    assert pages_served(log) == dict.fromkeys(truth, 1)
    assert len(list((project.root / "out").rglob("*.md"))) == report["pages"] == len(truth)
    assert all("answered 404" in item["lastError"] for item in project.dead())

    project.workspace.close()
    project.guida("db", "reset", "--yes")
    for kill in range(1, 11):
        kill_after(project, kill * len(truth) // 12)
    [report] = project.json("crawl", "q", code=None)["passes"]
    served = pages_served(log)
    assert (report["number"], report["new"], set(served), set(project.results("q"))) == (
        1,
        len(truth),
        truth,
        set(first),
    )
    # Only a page that was in flight, or whose result was on its way to the disk, is fetched again.
    assert served.total() <= len(truth) + 10 * 2 * WORKERS
    print(
        f"{name}, {render}: {len(truth)} pages; {served.total() - len(truth)} fetched again after ten kills"
    )


@pytest.mark.parametrize("name", MANUALS)
def test_a_signed_in_crawl_keeps_every_page_too(project, serve_folder, name):
    """PostgreSQL's has links called DELETE, ROLLBACK and TRUNCATE."""
    url = serve_folder(manual(name))
    options = "--render", "http", "--throttle", 0, "--header", "Cookie: user=ada"
    [report] = project.json("crawl", f"{url}/index.html", *options, code=None)["passes"]
    assert {key.removeprefix(url) for key in project.results(report["queue"])} == reachable(manual(name))


@both_stores
def test_five_passes_report_exactly_the_edits_through_outages_and_a_kill(
    project, serve_folder, tmp_path_factory
):
    root = shutil.copytree(manual("postgresql"), tmp_path_factory.mktemp("manual") / "html")
    url, chance = serve_folder(root, rules="if (-f $request_filename.down) { return 500; }"), random.Random(7)
    declare(project, url)

    def next_pass():
        return project.json("crawl", "q", code=None)["passes"][0]

    def edit(path, addition):
        file = root / path[1:]
        file.write_text(file.read_text().replace("</h2>", f"</h2>{addition}", 1))

    next_pass()
    known, pending = reachable(root), set()
    report = next_pass()
    assert (report["unchanged"], report["changed"]) == (len(known), 0)

    for night in range(5):
        leaves = sorted(
            path
            for path in known
            if re.match(r"/(sql|catalog|view|spi)-.+-?", path) and "commands" not in path
        )
        chosen = chance.sample(sorted(set(leaves) - pending), 30)
        edited, deleted, down = set(chosen[:15]), set(chosen[15:22]), set(chosen[22:] + chosen[:2])
        if night % 2:
            down |= {"/reference.html", "/sql-commands.html", "/bookindex.html", "/catalogs.html"}
        new = f"/new-{night}.html"
        (root / new[1:]).write_text(f"<title>New</title><h1>Night {night}</h1>")
        for path in edited:
            edit(path, f"<p>Edited in night {night}.</p>")
        edit(chosen[5], f'<a href="{new}">new</a>')
        for path in deleted:
            (root / path[1:]).unlink()
        for path in down:
            (root / f"{path[1:]}.down").touch()
        if night == 2:
            kill_after(project, 400)
        report = next_pass()

        found = project.json("store", "changes", "q")
        kinds = [{one["key"].removeprefix(url) for one in found[kind]} for kind in ("new", "changed", "gone")]
        assert kinds == [{new}, (edited | pending) - down, deleted], json.dumps(report)
        assert (report["number"], report["unchecked"]) == (night + 3, len(down))
        known, pending = (known | {new}) - deleted, edited & down
        for mark in root.glob("*.down"):
            mark.unlink()

    declare(project, url, extract=[{"fields": {"heading": "title"}}])
    report = next_pass()
    assert (report["unchanged"], report["changed"]) == (0, len(reachable(root)))


def test_datasette_ends_by_itself_with_every_row(project, serve, tmp_path_factory):
    home, chance = tmp_path_factory.mktemp("data"), random.Random(1)
    with closing(sqlite3.connect(home / "shop.db")) as db, db:
        db.execute(
            "CREATE TABLE teas (id INTEGER PRIMARY KEY, name TEXT, kind TEXT, origin TEXT, year INT, price REAL)"
        )
        rows = [
            (
                n,
                f"Tea {n}",
                chance.choice("abcde"),
                chance.choice(["India", "China", "Kenya"]),
                2015 + n % 9,
                n / 4,
            )
            for n in range(1, 451)
        ]
        db.executemany("INSERT INTO teas VALUES (?, ?, ?, ?, ?, ?)", rows)
    url = serve(REAL / "bin/datasette", home / "shop.db", "--port", "PORT")
    [report] = project.json("crawl", url, "--render", "http", "--throttle", 0, "--save", "q")["passes"]
    print(f"Datasette: {report['pages']} pages, left out {report['leftOut']}")
    assert {f"{url}/shop/teas/{n}" for n in range(1, 451)} <= set(project.results("q"))
    assert "/shop/teas?*&*" in [one.get("exclude") for one in report["leftOut"]] and report["pages"] < 4000


def test_a_calendar_ends_by_itself(project):
    def month(path):
        if not (found := re.fullmatch(r"/events/(\d+)/(\d+)/", path)):
            return 404
        year, number = map(int, found.groups())
        near = (divmod(year * 12 + number - 1 + step, 12) for step in (-12, -1, 1, 12))
        links = "".join(f'<a href="/events/{y}/{m + 1}/">{calendar.month_name[m + 1]}</a>' for y, m in near)
        return calendar.HTMLCalendar().formatmonth(year, number) + links

    with closing(Site()) as site:
        site.pages, site.otherwise = {"/": '<a href="/events/2027/1/">Events</a>'}, month
        shown = project.guida("crawl", site.url, "--throttle", 0).stdout
    print(shown)
    assert "in a calendar" in shown and "--exclude '/events/*/*/'" in shown
