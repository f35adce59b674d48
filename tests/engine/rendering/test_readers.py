"""Pages that are read in other processes give what they would give in guida's own."""

import os

import psutil
import pytest

from tests.engine.crawls.site import page
from tests.harness import is_alive, until

pytestmark = pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="one core needs no readers")

FILLER = "<p>Some <b>words</b> and <a href='/other#here'>a link</a>.</p>" * 1500
READ = """
import time

async def main(g):
    n, began = g.input["n"], time.process_time()
    while time.process_time() < began + 0.01:
        pass
    try:
        await g.nav.navigate_to_url(g.input["url"])
        found = [
            await g.dom.extract_content("h1"),
            await g.dom.extract_links(),
            await g.dom.extract_content("p", frame="iframe"),
            await g.dom.extract_all("xpath=//h1/text()"),
            (await g.dom.extract_metadata()).title,
            len(await g.dom.extract_markdown()),
        ]
        await g.dom.wait_for_selector("h1")
        await g.dom.extract_content("p[")
    except Exception as error:
        if "died" in str(error):
            raise
        found = [*found, str(error)] if "selector" in str(error) else str(error).rpartition(": ")[2]
    g.store.put("out", n, found)
    g.queue.commit()
"""


def readers_of(process):
    return [one for one in psutil.Process(process.pid).children() if "reader_main" in " ".join(one.cmdline())]


def declare(project, site, **fields):
    site.pages = {
        "/0": page("Tea", body=f"<iframe srcdoc='<p>inside'></iframe>{FILLER}"),
        "/1": f"<meta http-equiv=refresh content='0; url=/0'>{FILLER}",
        "/2": "<div>" * 80_000,
    }
    project.pool("a.py", READ, browser={"render": "http"}, maxRetries=0, **fields)


def add(project, site, numbers):
    project.enqueue([{"url": f"{site.url}/{n % 3}", "n": n} for n in numbers])


def keep_busy_until_there_are_readers(project, site, process):
    """On a crowded machine, guida may not get enough of a core to want them at once."""
    count = 3
    while not (readers := readers_of(process)):
        add(project, site, range(count, count := count + 30))
        until(lambda count=count: project.counts().done == count)
        assert count < 1500
    return readers, count


def test_readers_give_the_same_answers_and_may_die(project, site):
    declare(project, site)
    add(project, site, range(3))
    project.drain()
    alone = list(project.results().values())
    assert alone[0] == alone[1] and alone[0][:3] == ["Tea", [f"{site.url}/other"], "inside"]
    assert "levels of nesting" in alone[2]

    declare(project, site, concurrency=4)
    process = project.start("workers", "start")
    readers, count = keep_busy_until_there_are_readers(project, site, process)
    add(project, site, range(count, count + 60))
    until(lambda: project.counts().done > count + 20)
    readers[0].kill()
    until(lambda: project.counts().done == count + 60)
    assert project.results() == {str(n): alone[n % 3] for n in range(count + 60)}
    readers = readers_of(process)
    process.kill()
    until(lambda: not any(map(is_alive, readers)))


def test_a_huge_page_is_read_in_a_process_of_its_own(project, site):
    site.pages = {"/": "<p>Some <b>words</b> <a href=x>here</a>" + " and more words" * 300_000}
    script = """
    import psutil

    async def main(g):
        await g.nav.navigate_to_url(g.input["url"])
        markdown = await g.dom.extract_markdown()
        readers = [one for one in psutil.Process().children() if "reader_main" in " ".join(one.cmdline())]
        g.store.put("out", "huge", [markdown[:14], len(readers)])
        g.queue.commit()
    """
    project.pool("a.py", script, browser={"render": "http"})
    project.enqueue([{"url": site.url}])
    project.drain()
    assert project.results() == {"huge": ["Some **words**", 1]}


def test_a_page_that_holds_its_reader_up_keeps_no_other_waiting(project, site):
    site.pages = {"/": "<h1>Tea</h1><p>" + "Some more words. " * 20_000}
    script = """
    async def main(g):
        await g.nav.navigate_to_url(g.input["url"])
        g.store.put("out", g.input["n"], await g.dom.extract_content("h1"))
        g.queue.commit()
    """
    project.pool("a.py", script, browser={"render": "http"}, concurrency=4, maxRetries=0)
    project.enqueue([{"url": site.url, "n": 0}])
    process = project.start("workers", "start")
    until(lambda: project.counts().done == 1)
    [reader] = readers_of(process)
    reader.suspend()
    project.enqueue([{"url": site.url, "n": n} for n in range(1, 7)])
    until(lambda: project.counts().done == 6)
    reader.resume()
    until(lambda: project.counts().done == 7)
    assert list(project.results().values()) == ["Tea"] * 7
