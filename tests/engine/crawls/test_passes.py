"""Crawling again, and the account of what has changed."""

import json
import signal
import threading
import time

import pytest

from guida_cli import connect
from tests.engine.crawls.site import page, product, redirect
from tests.harness import both_stores_long, until

PRICES = [{"match": "/p/*", "fields": {"name": "h1", "price": ".price"}}]


def shop(site, count=6):
    site.pages = {"/": page("Home", "/list"), "/list": page("List", *(f"/p/{n}" for n in range(count)))}
    site.pages |= {f"/p/{n}": product(f"Tea {n}", 10 + n, "/") for n in range(count)}


@both_stores_long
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


@both_stores_long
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
    assert (
        '2 of 6 records in q have "price", and 6 had it before' in project.guida("crawl", "q", code=1).stderr
    )
    assert [alert["name"] for alert in project.json("alerts")] == ["q"]


def test_pages_behind_a_broken_list_are_asked_and_gone_only_if_unlinked_twice(crawl, site):
    shop(site, 12)
    site.pages |= {"/": page("Home", "/list", *(f"/p/x{n}" for n in range(13)))}
    site.pages |= {f"/p/x{n}": product("Cup", n + 1) for n in range(13)}
    crawl.declare(extract=PRICES).run()
    site.pages |= {"/list": page("List"), "/p/0": 404}
    assert (crawl.run()["records"], crawl.changes()) == (24, [[], [], ["/p/0"]])
    assert crawl.run()["gone"] == 11


def test_a_page_that_turns_into_json_has_failed_and_the_export_says_so(project, crawl, site):
    shop(site)
    crawl.declare(extract=PRICES).run()
    site.pages["/p/1"] = 200, '{"error": "busy"}', {"Content-Type": "application/json"}
    report = crawl.run(code=1)
    assert (report["dead"], report["gone"], report["unchecked"]) == (1, 0, 1)
    assert "could not check 1 record" in project.guida("store", "export", "q").stderr


@both_stores_long
def test_what_an_edit_puts_out_of_bounds_is_gone_and_is_not_fetched(crawl, site):
    old, new = [f"/old/{n}" for n in range(12)], ["/new/", "/new/a", "/new/b"]
    site.pages = {path: page(path, *old, *new[:2]) for path in ["/", *old, *new]}
    site.pages["/new/a"] = page("A", "/new/b")
    crawl.declare().run()
    site.hits()
    assert (crawl.declare("/new/").run()["gone"], sorted(site.hits())) == (13, new)
    assert (crawl.declare("/new/", maxDepth=1).run()["gone"], sorted(crawl.records())) == (1, new[:2])


@both_stores_long
def test_a_record_on_two_listings_does_not_change_with_the_order_of_their_answers(crawl, site):
    site.pages = {"/": page("Home", "/all", "/sale"), "/robots.txt": 404}
    extract = [{"each": "li", "fields": {"sku": "b", "price": "i"}, "key": "sku"}]
    for slow in ("/all", "/sale"):
        site.otherwise = lambda path, slow=slow: (
            time.sleep(0.2 * (path == slow)) or f"<li><b>a1</b><i>{path}</i>"
        )
        assert crawl.declare(extract=extract).run()["changed"] == 0
        assert crawl.records()["a1"]["price"] == "/all"


def test_a_sitemap_that_breaks_takes_no_page_with_it(project, crawl, site):
    site.pages = {"/": page("Home"), "/a": page("A"), "/sitemap.xml": page("Any path gives this")}
    assert "No sitemap was read" in crawl.declare(sitemaps=True).run()["notes"][-1]
    site.pages["/sitemap.xml"] = f"<urlset><url><loc>{site.url}/a</loc></url></urlset>"
    assert crawl.run()["new"] == 1
    site.pages["/sitemap.xml"] = site.pages["/sitemap.xml"].replace("/a", "/a?b&c")
    assert crawl.run(code=1)["gone"] == 0
    assert f"{site.url}/sitemap.xml cannot be read" in project.dead()[0]["lastError"]


def test_a_sign_in_is_no_content_and_makes_nothing_gone(crawl, site):
    shop(site, 3)
    crawl.declare().run()
    site.pages |= {"/list": redirect("/login?next=/list"), "/login?next=/list": page("Sign in")}
    report = crawl.run()
    assert (report["leftOut"][0]["reason"], report["unchecked"], crawl.changes()) == (
        "sign-in",
        1,
        [[], [], []],
    )
    site.pages["/"] = site.pages["/list"]
    assert "leads to a sign-in" in crawl.run(code=1)["problem"]


def test_a_crawl_signs_in_again_and_never_signs_out(project, crawl, site):
    def answer(path):
        if path == "/session":
            site.pages["/a"] = page("A") if site.pages["/a"] != 500 else redirect("/login?to=/a")
        return 200, page("Sign in"), {"Set-Cookie": "user=ada"}

    site.pages, site.otherwise = {"/": page("Home", "/logout", "/a"), "/a": 500}, answer
    project.write("login.py", f'async def main(g):\n    await g.http.get("{site.url}/session")')
    crawl.declare(pool={"browser": {"render": "http", "login": "login.py"}}).run()
    assert {key: one["title"] for key, one in crawl.records().items()} == {"/": "Home", "/a": "A"}
    assert site.hits() == {"/session": 2, "/": 1, "/a": 2, "/login?to=/a": 1}


def test_markdown_files_move_when_the_urls_share_less(project, crawl, site):
    site.pages = {"/": page("Home", "/blog/a", "/blog/b")} | {f"/blog/{n}": page(n) for n in "ab"}
    crawl.declare(extract=[{"match": "/*/*"}]).run("-o", "out/")
    site.pages |= {"/": page("Home", "/blog/a", "/news/c"), "/news/c": page("c")}
    crawl.run("-o", "out/")
    out = project.root / "out"
    assert sorted(str(one.relative_to(out)) for one in out.rglob("*.md")) == ["blog/a.md", "news/c.md"]


def test_a_script_s_records_outlast_one_night_on_which_the_site_has_no_links(project, site):
    script = """async def main(g):
    await g.nav.navigate_to_url(g.input["url"])
    g.store.put("out", g.input["url"], 1)
    await g.queue.enqueue_links()
    g.queue.commit()"""
    project.pool("a.py", script, browser={"render": "http"})
    shop(site, 12)
    for code, gone in [(0, 0), (1, 0), (1, 13)]:
        project.guida("enqueue", "q", f"{site.url}/", "--key", "url", "--new-pass")
        assert project.drain(code=code)["passes"][0]["gone"] == gone
        site.pages["/"] = page("Back soon")


@both_stores_long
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


@both_stores_long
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


def test_a_field_that_no_page_has_is_an_alert_at_first_and_then_a_note(crawl, site):
    shop(site)
    crawl.declare(extract=[{"match": "/p/*", "fields": {"name": "h1", "price": ".prize"}}])
    [alert] = crawl.run(code=1)["alerts"]
    assert alert == "\"price\" is empty in every record of q: no text matches '.prize'"
    assert crawl.run()["notes"] == [alert]
