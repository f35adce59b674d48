"""`render: "http"` and `run-one --compare`, through the command."""

import pytest

from tests.network.sessions.club import Club
from tests.pages.chromium.site import Site

SCRIPTS = {
    "a.js": """
        await g.nav.navigateToUrl(g.input.url);
        await g.dom.waitForDomStable();
        g.store.put("out", g.input.url, {title: await g.dom.extractContent("h1"), at: Date.now()});
        for (const url of await g.dom.extractLinks()) g.queue.enqueue("q", {url}, {key: url});
        g.queue.commit();
    """,
    "a.py": """
        import time

        def main(g):
            url = g.input["url"]
            g.nav.navigate_to_url(url)
            g.dom.wait_for_dom_stable()
            g.store.put("out", url, {"title": g.dom.extract_content("h1"), "at": time.time()})
            for link in g.dom.extract_links():
                g.queue.enqueue("q", {"url": link}, key=link)
            g.queue.commit()
    """,
}
languages = pytest.mark.parametrize("script", SCRIPTS)


@pytest.fixture
def site():
    site = Site()
    yield site
    site.close()


def untouched(project):
    states = [(item["state"], item["attempts"]) for item in project.json("queue", "peek", "q")]
    return states == [("ready", 0)] and project.results() == {}


@languages
def test_a_crawl_needs_no_browser(project, site, script):
    project.env["GUIDA_BROWSER"] = "no-browser-here"
    project.pool(script, SCRIPTS[script], concurrency=2, browser={"render": "http"})
    child, gone = site.page("<h1>child"), site.page("<h1>not here", status=404)
    project.enqueue([{"url": site.page(f"<h1>top</h1><a href={child}></a><a href={gone}></a>")}])
    project.drain(code=1)
    assert sorted(result["title"] for result in project.results().values()) == ["child", "top"]
    [dead] = project.dead()
    shown = project.json("dead-letter", "show", dead["deadLetterId"])
    assert "404 Not Found" in dead["lastError"] and ".html" in str(shown)


def test_a_session_signs_fetched_pages_in_and_follows_its_cookies(project):
    club = Club()
    script = "await g.nav.navigateToUrl(g.input); g.store.put('out', String(g.worker.getContext().item.id),"
    script += "await g.dom.extractContent('p')); g.queue.commit()"
    club.sign_in(project, "ada")
    for render in "http", "browser", "http":
        project.pool("a.js", script, browser={"render": render, "session": "club"})
        project.enqueue([club.rotate, club.me])
        project.drain()
    club.close()
    assert list(project.results().values()) == ["ada"] * 6


def test_a_call_that_needs_the_browser_stops_the_pool_at_no_cost(project):
    script = "try { await g.dom.click('a') } catch (error) { g.queue.abort(undefined, error) }"
    project.pool("a.js", script, browser={"render": "http"})
    project.enqueue([1])
    assert "g.dom.click needs a browser" in project.guida("workers", "start", "--drain", code=2).stderr
    assert untouched(project)


@languages
@pytest.mark.parametrize("rendered", [False, True])
def test_a_comparison_says_whether_the_pool_can_switch_and_lands_nothing(project, site, script, rendered):
    project.pool(script, SCRIPTS[script])
    late = "<script>setTimeout(() => document.querySelector('h1').append('Lamp'), 50)</script>"
    project.enqueue([{"url": site.page("<a href=/next></a><h1></h1>" + (late if rendered else ""))}])
    found = project.json("workers", "run-one", "q", "--compare", code=int(rendered))
    assert found["canSwitch"] is not rendered
    differences = [{"where": "g.store.put #1 data.title", "browser": "Lamp", "http": ""}]
    assert found["differences"] == (differences if rendered else [])
    assert "g.store.put #1 data.at" in [one["where"] for one in found["varying"]]
    assert untouched(project)


def test_a_comparison_neither_posts_nor_clicks_nor_writes_files(project, site):
    script = """
        await g.http.post(g.input.url, {pay: 1});
        g.workspace.writeFile("paid.txt", "yes");
        await g.nav.navigateToUrl(g.input.url);
        await g.dom.click("button");
        g.queue.commit();
    """
    project.pool("a.js", script)
    project.enqueue([{"url": site.page("<form method=post><button>")}])
    said = project.guida("workers", "run-one", "q", "--compare", code=1).stdout
    assert "q needs the browser: the script calls g.dom.click" in said and "Not sent" in said
    assert {request.command for request in site.requests} == {"GET"}
    assert untouched(project) and not (project.root / "paid.txt").exists()
