"""Where a crawl goes."""

import gzip
import time
from itertools import pairwise
from statistics import median

import pytest

from tests.engine.crawls.site import page, product, redirect

both_ways = pytest.mark.parametrize("render", ["http", "browser"])


@both_ways
def test_each_page_in_scope_is_fetched_once_and_nothing_else(crawl, site, new_site, render):
    other = new_site()
    links = [
        "a",
        "a#part",
        "./a?utm_source=x",
        "%61",
        "b?y=2&x=1",
        "b?x=1&y=2",
        "/outside",
        f"{other.url}/guide/",
    ]
    links += [
        "index.html",
        "manual.pdf",
        "data",
        "Node.js",
        "cart/1",
        "b?x=1&sort=up",
        "secret",
        "mailto:a@b.c",
        "away",
    ]
    site.pages = {
        "/robots.txt": (200, "User-agent: *\nDisallow: /guide/secret", {"Content-Type": "text/plain"}),
        "/old": redirect("/guide/"),
        "/guide/": page(
            "Home", *links, body='<a rel="Nofollow" href="ad">ad</a><iframe src="framed"></iframe>'
        ),
        "/guide/a": page("A", "/guide/", "moved"),
        "/guide/b?y=2&x=1": page("B", "hidden") + '<meta name="robots" content="index, nofollow">',
        "/guide/data": (200, "{}", {"Content-Type": "application/json"}),
        "/guide/Node.js": page("Node"),
        "/guide/moved": redirect("/guide/target"),
        "/guide/target": page("Target"),
        "/guide/framed": page("Framed"),
        "/guide/away": redirect("/outside"),
        "/outside": page("Outside", "/guide/hidden"),
    }
    site.pages["/guide/index.html"] = redirect("/guide/")
    report = crawl.declare("/old", render, exclude=["/guide/cart*", "*?sort=*"]).run()
    pages = ["/guide/", "/guide/Node.js", "/guide/a", "/guide/b?x=1&y=2", "/guide/framed", "/guide/target"]
    assert sorted(crawl.records()) == pages
    assert crawl.records()["/guide/a"] == {"url": f"{site.url}/guide/a", "title": "A", "markdown": "# A"}
    assert (report["pages"], report["files"], report["dead"], report["complete"]) == (6, 2, 0, True)
    assert {one["reason"]: one["count"] for one in report["leftOut"]} == {"robots": 1, "nofollow": 2}
    hits = site.hits()
    assert set(hits) <= set(site.pages) and not other.log
    assert {hits[path] for path in hits if path not in ("/guide/", "/guide/framed")} == {1}


def test_a_folder_and_its_index_are_one_start_and_include_narrows(crawl, site):
    site.pages = {"/": page("Home", "/index.html", "/für/a", "/b"), "/f%C3%BCr/a": page("A")}
    crawl.declare(include="/für/*").run()
    assert site.hits() == {"/": 1, "/f%C3%BCr/a": 1}


def test_a_start_with_no_slash_opens_its_folder_wherever_in_it_it_leads(crawl, site):
    site.pages = {"/docs": redirect("/docs/intro/"), "/docs/intro/": page("Intro", "../more/")}
    site.pages["/docs/more/"] = page("More")
    assert crawl.declare("/docs").run()["pages"] == 2


def test_many_redirects_to_one_page_run_the_script_once(project, crawl, site):
    site.pages = {"/": page("Home", *(f"/old/{n}" for n in range(12))), "/new": page("New")}
    site.otherwise = lambda path: redirect("/new") if "old" in path else 404
    project.write(
        "count.py", 'async def main(g):\n    g.store.increment("n", await g.dom.extract_content("h1"))'
    )
    assert crawl.declare(pool={"script": "count.py", "concurrency": 8}).run()["pages"] == 2
    assert project.results("n") == {"Home": 1, "New": 1}


def test_depth_is_that_of_the_shortest_way_even_if_that_is_found_last(crawl, site):
    site.pages = {"/": page("Home", "/slow", "/a"), "/a": page("A", "/b"), "/b": page("B", "/c")}
    site.pages |= {"/c": page("C", "/d"), "/d": page("D", "/e")}
    site.otherwise = lambda path: time.sleep(0.5) or page("Slow", "/c") if path == "/slow" else 404
    report = crawl.declare(maxDepth=3).run()
    assert site.hits() == dict.fromkeys(["/", "/slow", "/a", "/b", "/c", "/d"], 1)
    assert report["leftOut"] == [{"reason": "depth", "count": 1, "example": f"{site.url}/e"}]


def test_max_pages_counts_pages_and_not_broken_links(crawl, site):
    site.pages = {"/": page("Home", "/x", "/y", *(f"/{n}" for n in range(10)))}
    site.pages |= {f"/{n}": page(n) for n in range(10)}
    report = crawl.declare(maxPages=5).run(code=1)
    assert (len(crawl.records()), report["dead"], report["complete"]) == (5, 2, False)
    assert [(one["reason"], one["count"]) for one in report["leftOut"]] == [("cap", 6)]
    assert crawl.project.dead()[0]["lastError"].endswith(f"404 Not Found; the link is on {site.url}/")


def test_sitemaps_are_read_with_their_indexes_and_crawl_delay_is_kept(crawl, site):
    def sitemap(root, tag, *paths):
        entries = "".join(f"<{tag}><loc> {site.url}{path} </loc></{tag}>" for path in paths)
        return f'\n<?xml version="1.0"?><{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'

    site.pages = {
        "/robots.txt": f"User-agent: *\nCrawl-delay: 0.2\nSitemap: {site.url}/index.xml",
        "/index.xml": sitemap("sitemapindex", "sitemap", "/1.xml.gz", "/2.txt", "/index.xml"),
        "/1.xml.gz": (200, gzip.compress(sitemap("urlset", "url", "/shop/a", "/blog/b").encode()), {}),
        "/2.txt": f"{site.url}/shop/c\nnonsense",
        **{path: page(path) for path in ("/shop/", "/shop/a", "/shop/c")},
    }
    crawl.declare("/shop/", sitemaps=True).run()
    assert sorted(crawl.records()) == ["/shop/", "/shop/a", "/shop/c"]
    times = [at for at, path, _ in site.log if path != "/robots.txt"]
    assert len(times) == 6 and times[-1] - times[0] > 0.9
    assert median(b - a for a, b in pairwise(times)) > 0.15


@pytest.mark.parametrize(
    ("pages", "crawl_keys", "why"),
    [
        ({"/robots.txt": "User-agent: *\nDisallow: /"}, {}, "robots.txt disallows"),
        ({"/a/": '<div id="app"></div><script src="/app.js"></script>'}, {}, "until its JavaScript has run"),
        ({"/a/": page("A", "/product/1")}, {"extract": [{"match": "/product/*"}]}, "Outside the scope"),
        ({}, {}, "answered 404"),
    ],
)
def test_a_crawl_that_finds_nothing_says_why_and_keeps_the_last_export(
    project, crawl, site, pages, crawl_keys, why
):
    site.pages = pages
    old = project.write("out.csv", "yesterday")
    assert why in crawl.declare("/a/", **crawl_keys).run("-o", "out.csv", code=1)["problem"]
    assert old.read_text() == "yesterday"


def test_records_come_from_matching_pages_and_a_lacking_one_dies_but_leads_on(project, crawl, site):
    rows = '<li data-sku="a1"><a href="/p/1">One</a></li><li data-sku="b2"><a href="/p/2">Two</a></li>'
    site.pages = {
        "/": page("Home", body=rows),
        "/p/1": product("One", "5"),
        "/p/2": product("Two", None, "/p/3"),
    }
    site.pages["/p/3"] = product("Three", "7")
    extract = [
        {
            "collection": "p",
            "match": "/p/*",
            "fields": {"name": "h1", "price": ".price"},
            "required": ["price"],
        },
        {"collection": "rows", "each": "li", "fields": {"link": "a@href"}},
        {"collection": "keyed", "each": "li", "fields": {"sku": "@data-sku", "name": ""}, "key": "sku"},
    ]
    crawl.declare(extract=extract).run(code=1)
    assert {key: one["price"] for key, one in crawl.records("p").items()} == {"/p/1": "5", "/p/3": "7"}
    assert crawl.records("rows")["/#2"] == {"url": f"{site.url}/", "link": f"{site.url}/p/2"}
    assert crawl.records("keyed") == {"a1": {"sku": "a1", "name": "One"}, "b2": {"sku": "b2", "name": "Two"}}
    [dead] = project.dead()
    assert '/p/2 lacks the required field "price"' in dead["lastError"]


@both_ways
def test_a_crawl_follows_the_links_for_a_script_that_opens_its_page_as_any_other_does(
    project, crawl, site, render
):
    site.pages = {"/": page("Home", "/a", "/b"), "/a": page("A"), "/b": page("B", "/c"), "/c": page("C")}
    script = """async function main() {
      await g.nav.navigateToUrl(g.input.url);
      const title = await g.dom.extractContent("h1");
      if (title === "B") throw new Error("no");
      g.store.put("out", title, g.input.depth ?? 0);
      if (title === "A") g.queue.commit();
    }"""
    project.write("read.js", script)
    crawl.declare(render=render, pool={"script": "read.js"})
    assert project.drain(code=1)["passes"][0]["dead"] == 1
    assert project.results() == {"Home": 0, "A": 1, "C": 2}
    assert set(site.hits().values()) == {1}
    assert project.json("crawl", "q", "-o", "out.csv", code=1)["exported"] == 3


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("a.js", "await g.nav.navigateToUrl(g.input.url); await g.queue.enqueueLinks({exclude: '/x*', maxDepth: 2});"
         "g.queue.commit()"),
        ("a.py", "def main(g):\n g.nav.navigate_to_url(g.input['url'])\n"
         " g.queue.enqueue_links(exclude=['/x*'], max_depth=2)\n g.queue.commit()"),
    ],
    ids=["js", "py"],
)  # fmt: skip
def test_any_script_can_enqueue_links(project, site, script, code):
    site.pages = {
        "/": page("Home", "/a#top", "/a?gclid=1", "/x", "/a.zip", "http://localhost:9/"),
        "/a": page("A", "/", "/b"),
    }
    site.pages["/b"] = page("B", "/c")
    project.pool(script, code, browser={"render": "http"})
    project.enqueue([{"url": f"{site.url}/"}], key_field="url")
    project.drain()
    assert site.hits() == {"/": 1, "/a": 1, "/b": 1}


def test_a_feed_is_a_sitemap_and_neither_a_refused_guess_nor_a_robots_loop_is_a_failure(crawl, site):
    site.pages = {
        "/": page("Home"),
        "/a": page("A"),
        "/robots.txt": redirect("/robots.txt"),
        "/sitemap.xml": 403,
    }
    assert crawl.declare(sitemaps=True).run()["pages"] == 1
    entry = f'<entry><link rel="edit" href="{site.url}/b"/><link href="{site.url}/a"/></entry>'
    site.pages["/sitemap.xml"] = f'<feed xmlns="http://www.w3.org/2005/Atom">{entry}</feed>'
    assert crawl.run()["new"] == 1
