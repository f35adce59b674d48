"""`browser.endpoint`, against a Chromium that the test starts on loopback."""

import json
import os
import signal
import subprocess
import threading
from base64 import b64encode
from contextlib import suppress
from urllib.request import Request, urlopen

import pytest

from guida_cli.pages.chromium.endpoint import Endpoint
from guida_cli.pages.chromium.locate import find_browser
from tests.harness import until

READ = """
await g.nav.navigateToUrl(g.input);
await g.dom.waitForDomStable();
g.store.put("out", g.input, await g.dom.extractContent("p"));
g.queue.commit();
"""


class Remote:
    def __init__(self, folder):
        self._folder = folder
        self._executable = find_browser()
        self.port = 0
        self.start()

    def start(self):
        flags = [f"--remote-debugging-port={self.port}", f"--user-data-dir={self._folder}"]
        command = [self._executable, "--headless", "--no-sandbox", "--disable-gpu", *flags, "about:blank"]
        log = self._folder / "log"
        with log.open("w") as out:
            self.process = subprocess.Popen(command, stdout=out, stderr=out, start_new_session=True)
        until(lambda: "/devtools/browser/" in log.read_text(), "the browser")
        self.ws = next(word for word in log.read_text().split() if word.startswith("ws://"))
        self.port = int(self.ws.split(":")[2].partition("/")[0])
        self.http = f"http://127.0.0.1:{self.port}"

    def open(self, url):
        urlopen(Request(f"{self.http}/json/new?{url}", method="PUT")).close()
        until(lambda: url in self.tabs())

    def tabs(self):
        with urlopen(f"{self.http}/json/list") as answer:
            return sorted(target["url"] for target in json.load(answer) if target["type"] == "page")

    def stop(self):
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@pytest.fixture
def remote(tmp_path_factory, project):
    project.env["GUIDA_BROWSER"] = "no-browser-here"
    browser = Remote(tmp_path_factory.mktemp("remote"))
    yield browser
    browser.stop()


@pytest.mark.parametrize(("scheme", "isolation"), [("http", "shared"), ("ws", "item")])
def test_a_pool_works_in_a_remote_browser_and_leaves_it_as_it_was(project, site, remote, scheme, isolation):
    remote.open(site.page("theirs"))
    before = remote.tabs()
    options = {"endpoint": getattr(remote, scheme), "isolation": isolation, "images": False}
    project.pool("a.js", READ, concurrency=2, browser=options)
    pages = {site.page(f"<p>{n}</p><img src=/picture>"): str(n) for n in range(4)}
    project.enqueue(pages)
    project.drain()
    assert project.results() == pages and not site.asked_for("/picture")
    until(lambda: remote.tabs() == before, "guida's tabs to close")


def test_clear_tabs_spares_another_process_whose_tabs_go_when_it_is_killed(project, site, remote):
    remote.open(site.page("theirs"))
    pool = {"script": "a.js", "browser": {"endpoint": remote.http}}
    project.write("a.js", READ)
    project.pools(pool | {"queue": "other"}, pool | {"queue": "q", "clearTabs": True})
    project.enqueue([others := site.page("<p>other</p>")], queue="other")
    other = project.start("workers", "start", "other")
    until(lambda: project.counts("other").done)
    project.enqueue([site.page("<p>mine</p>")])
    project.drain("q")
    until(lambda: remote.tabs() == ["about:blank", others], "only the browser's own tabs to close")
    other.kill()
    until(lambda: remote.tabs() == ["about:blank"], "the killed process's tab to close")


def dropped_in_mid_item(project, site, remote):
    back = threading.Event()
    slow = site.route(lambda request: request.answer("<p>late</p>") if back.is_set() else request.pause())
    project.pool("a.js", READ, maxRetries=0, browser={"endpoint": remote.http})
    project.enqueue([slow, site.page("<p>next</p>")])
    drain = project.start("workers", "start", "--drain")
    until(lambda: site.asked_for(slow))
    back.set()
    remote.stop()
    until(lambda: "items wait, at no cost in attempts" in drain.output(), "the first try to reconnect")
    return drain


def test_a_drop_is_waited_out_at_no_cost_in_attempts(project, site, remote):
    drain = dropped_in_mid_item(project, site, remote)
    remote.start()
    assert drain.wait(60) == 0, drain.output()
    assert sorted(project.results().values()) == ["late", "next"]


@pytest.mark.parametrize(("limit", "code"), [("1s", 2), ("1h", 130)])
def test_the_wait_ends_at_the_outage_limit_or_on_a_signal(project, site, remote, limit, code):
    project.env["GUIDA_OUTAGE_LIMIT"] = limit
    drain = dropped_in_mid_item(project, site, remote)
    if code == 130:
        drain.terminate()
    assert drain.wait(25) == code, drain.output()
    assert [(i["state"], i["attempts"]) for i in project.json("queue", "peek", "q")] == [("ready", 0)] * 2


@pytest.mark.parametrize("scheme", ["http", "ws"])
def test_a_refusal_is_one_message_without_the_password_or_token(project, site, scheme):
    host = site.url.removeprefix("http://")
    endpoint = f"{scheme}://ada:pass%40word@{host}/?token=hush-hush"
    script = "g.log(require('fs').readFileSync('queues.json', 'utf8'));" + READ
    project.pool("a.js", script, browser={"endpoint": endpoint})
    project.enqueue([site.page("<p>")])
    logged, said = project.guida("workers", "start", "--drain", code=2).stderr.splitlines()
    assert f"cannot connect to the browser at {scheme}://{host}: " in said and "404" in said
    assert f"ada:***@{host}/?token=***" in logged and "hush" not in said and "word" not in said
    assert site.requests[0].headers["Authorization"] == f"Basic {b64encode(b'ada:pass@word').decode()}"
    assert site.requests[0].path.endswith("?token=hush-hush")
    assert [item["attempts"] for item in project.json("queue", "peek", "q")] == [0]


def test_only_what_may_be_secret_is_masked():
    url = "wss://k3y@host/devtools/browser/0123456789abcdef?apiKey=a%2Bb&headless=true"
    assert Endpoint(url).secrets == {"k3y", "0123456789abcdef", "a%2Bb", "a+b"}
