"""Crawling again, and the account of what has changed."""

import json
import signal
import threading

import pytest

from guida_cli import connect
from tests.crawls.site import page, product, redirect
from tests.harness import both_stores, until

PRICES = [{"match": "/p/*", "fields": {"name": "h1", "price": ".price"}}]


def shop(site, count=6):
    site.pages = {"/": page("Home", "/list"), "/list": page("List", *(f"/p/{n}" for n in range(count)))}
    site.pages |= {f"/p/{n}": product(f"Tea {n}", 10 + n, "/") for n in range(count)}


@both_stores
def test_changes_are_what_happened_to_the_site(project, crawl, site):
    shop(site)
    del site.pages["/p/5"]
    crawl.declare(extract=PRICES).run(code=1)
    first = {row["key"]: row for row in project.json("store", "export", "q")}

    site.pages |= {"/p/1": product("Tea 1", 99), "/p/5": product("Tea 5", 15), "/p/2": 410}
    site.pages["/list"] = site.pages["/list"].replace("/p/3", "/p/0")
    site.hits()
    assert crawl.run(code=1)["unchanged"] == 3
    assert set(site.hits(304)) == {"/", "/p/0", "/p/4"}
    found = project.json("store", "changes", "q")
    before = {"url": f"{site.url}/p/1", "name": "Tea 1", "price": "11"}
    assert found["changed"] == [
        {"key": before["url"], "fields": ["price"], "before": before, "after": before | {"price": "99"}}
    ]
    assert found.keys() == {"new", "changed", "gone"}
    assert crawl.changes() == [["/p/5"], ["/p/1"], ["/p/2", "/p/3"]]
    assert 'price: "11" → "99"' in project.guida("store", "changes", "q").stdout

    rows = {row["key"]: row for row in project.json("store", "export", "q", "--gone")}
    assert site.paths(key for key in rows if "goneAt" in rows[key]) == ["/p/2", "/p/3"]
    assert site.paths(key for key in first if rows[key]["updatedAt"] > first[key]["updatedAt"]) == ["/p/1"]
    assert site.paths(key for key in first if rows[key]["seenAt"] > first[key]["seenAt"]) == [
        "/p/0",
        "/p/1",
        "/p/4",
    ]
    assert len(project.json("store", "export", "q")) == 4

    site.pages["/list"] = page("List", "/p/0", "/p/1", "/p/3", "/p/4", "/p/5")
    crawl.run()
    assert crawl.changes() == [["/p/3"], [], []]
    assert project.counts().dead == 0


@both_stores
def test_no_record_is_gone_because_a_page_failed(crawl, site):
    shop(site)
    crawl.declare(extract=PRICES).run()
    site.pages |= {"/list": 500, "/p/0": 500, "/p/1": 404, "/p/2": product("Tea 2", 1)}
    report = crawl.run(code=1)
    assert crawl.changes() == [[], ["/p/2"], ["/p/1"]]
    assert (report["dead"], report["unchecked"]) == (2, 1)

    shop(site)
    crawl.project.guida("dead-letter", "retry", "q", "--all")
    report = crawl.run()
    assert (report["number"], report["unchecked"], report["dead"]) == (2, 0, 0)


@pytest.mark.parametrize("night", ["down", "back soon", "sign-in", "cut", "capped"])
def test_a_bad_night_makes_nothing_gone(project, crawl, site, night):
    shop(site, 15)
    crawl.declare(extract=PRICES).run()
    if night in ("down", "back soon"):
        site.pages["/"] = 500 if night == "down" else page("Back soon")
    elif night == "sign-in":
        site.pages, site.otherwise = (
            {"/login": page("Sign in"), "/robots.txt": 404},
            lambda _: redirect("/login"),
        )
    elif night == "cut":
        project.guida("enqueue", "q", f"{site.url}/", f"{site.url}/other", "--key", "url", "--new-pass")
        project.guida("queue", "remove", "q", "--key", f"{site.url}/other", "--yes")
        site.pages["/list"] = page("List", *(f"/p/{n}" for n in range(14)))
    report = crawl.run(*["--max-pages", 5] * (night == "capped"), code=None)
    assert (report["gone"], len(crawl.records())) == (0, 15)
    assert report["unchecked"] == {"back soon": 0, "cut": 1, "capped": 12}.get(night, 15)
    assert ("warnings" in project.json("store", "changes", "q")) == (night != "back soon")


def test_an_unchanged_page_is_read_again_if_the_rules_or_its_records_have_changed(project, crawl, site):
    shop(site, 2)
    site.pages |= {"/p/1": redirect("/p/one"), "/p/one": product("One", 1)}
    crawl.declare(extract=PRICES).run()
    assert crawl.run()["unchanged"] == 4
    project.guida("store", "clear", "q", "--yes")
    assert (crawl.run()["unchanged"], len(crawl.records())) == (2, 2)
    assert crawl.declare(extract=[{"match": "/p/*", "fields": {"title": "h1"}}]).run()["unchanged"] == 0
    assert crawl.records()["/p/one"] == {"url": f"{site.url}/p/one", "title": "One"}


def test_a_field_that_most_records_lose_raises_an_alert(project, crawl, site):
    shop(site)
    crawl.declare(extract=PRICES).run()
    site.pages |= {f"/p/{n}": product(f"Tea {n}", None) for n in range(4)}
    assert '2 of 6 records in q have "price", and 6 had it before' in project.guida("crawl", "q").stderr
    assert [alert["name"] for alert in project.json("alerts")] == ["q"]


@both_stores
def test_a_killed_crawl_goes_on_where_it_was(project, site):
    shop(site, 20)
    held, release = site.pages.pop("/p/9"), threading.Event()
    site.otherwise = lambda path: release.wait(60) and held if path == "/p/9" else 404
    command = ["crawl", site.url, "--render", "http", "--throttle", 0, "-o", "out", "--save", "q"]
    killed = project.start(*command)
    until(lambda: site.log and project.counts().done == 21)
    killed.send_signal(signal.SIGKILL)
    killed.wait()
    release.set()
    until(lambda: site.log[-1][1] == "/p/9")
    site.hits()
    assert "Going on with pass 1" in project.guida(*command).stderr
    assert site.hits() == {"/p/9": 1}
    assert len(list((project.root / "out").rglob("*.md"))) == 22


@both_stores
def test_a_pool_with_a_script_gets_passes_from_enqueue(project, site):
    script = """async function main() {
      await g.nav.navigateToUrl(g.input.url);
      for (const url of await g.dom.extractLinks()) {
        g.queue.enqueue(url.includes("/p/") ? "details" : "q", {url}, {key: url});
      }
      if (g.input.url.includes("/p/")) g.store.put("out", g.input.url, await g.dom.extractContent(".price"));
      g.queue.commit();
    }"""
    project.write("a.js", script)
    pool = {"script": "a.js", "maxRetries": 0, "browser": {"render": "http"}}
    project.pools(pool | {"queue": "q"}, pool | {"queue": "details"})

    def night(code):
        project.guida("enqueue", "q", f"{site.url}/", "--key", "url", "--new-pass", "--also", "details")
        project.drain(code=code)
        assert set(site.hits().values()) == {1}
        found = project.json("store", "changes", "out")
        return [site.paths(one["key"] for one in found[kind]) for kind in ("new", "changed", "gone")]

    shop(site, 4)
    site.pages["/p/3"] = 404
    night(1)
    site.pages |= {"/p/0": product("Tea", 1), "/p/1": 404, "/p/2": 500, "/p/3": product("Tea", 3)}
    assert night(1) == [["/p/3"], ["/p/0"], ["/p/1"]]
    site.pages["/list"] = page("List", "/p/0")
    assert night(0) == [[], [], ["/p/2", "/p/3"]]
    assert project.counts("details").superseded == 1


def test_a_schedule_and_the_python_api_make_passes(project, crawl, site):
    shop(site, 2)
    crawl.declare(extract=PRICES)
    project.guida("schedule", "add", "nightly", "--crawl", "q")
    project.guida("schedule", "run", "nightly")
    site.pages["/p/0"] = product("Tea 0", 1)
    with connect(project.root) as workspace:
        assert workspace.crawl("q").passes[0].changed == 1
        assert workspace.changes("q").changed[0].after["price"] == "1"
    site.pages = {"/robots.txt": "User-agent: *\nDisallow: /"}
    assert "robots.txt disallows" in json.dumps(project.json("schedule", "run", "nightly", code=1))
