"""What one dispatch child or batch record is given does not reach the next."""

import json

import pytest

from guida_cli.config.browser import BrowserOptions
from guida_cli.network.errors import NavigationError
from guida_cli.network.identity import Identity
from guida_cli.pages.chromium.browser import Chromium
from tests.pages.chromium.worker import Worker

CHILD = """
async def main(g):
    for step in ("in", "check"):
        await g.http.get(f"URL/http?{g.input['user']}")
        await g.nav.navigate_to_url(f"URL/tab?{g.input['user']}")
"""
DISPATCH = '[dispatchers.d]\nchild = "child.py"\nsource = "users.json"\nmax_running = 1\npause = "10ms"\n'
BATCH = '[tasks.d.batch]\nconsumer = "child.py"\nsource = "users.json"\n'
APART, TOGETHER = [None, "alice", None, "bob"], [None, "alice", "alice", "bob"]


@pytest.mark.parametrize(
    ("table", "browser", "expected"),
    [
        (DISPATCH, "", APART),
        (BATCH, 'render = "http"', APART),
        (DISPATCH, 'render = "http", isolation = "shared"', TOGETHER),
    ],
    ids=["dispatch", "batch", "shared"],
)
def test_records_share_connections_but_cookies_only_if_told_to(project, site, table, browser, expected):
    seen, connections = {"/http": [], "/tab": []}, set()

    def sign_in(request):
        path, _, user = request.path.partition("?")
        seen[path].append((request.headers["Cookie"] or "").partition("=")[2] or None)
        if path == "/http":
            connections.add(request.client_address)
        request.answer("", headers={"Set-Cookie": f"user={user}; Path={path}", "Connection": "keep-alive"})

    for path in seen:
        site.route(sign_in, path)
    project.write("child.py", CHILD.replace("URL", site.url))
    project.write("users.json", json.dumps([{"user": "alice"}, {"user": "bob"}]))
    project.write("schedules.toml", f"{table}browser = {{ {browser} }}")
    project.guida(*(("batch", "run") if table == BATCH else ("dispatch", "start")), "d")
    assert seen == {"/http": expected, "/tab": expected}
    assert (
        not browser or len(connections) == 1
    )  # Starting a browser can take longer than a connection is kept.


def test_a_session_is_shared_unless_the_config_says_otherwise():
    assert not BrowserOptions(session="club").for_independent_runs().is_isolated
    assert BrowserOptions(session="club", isolation="item").for_independent_runs().is_isolated


def test_a_late_answer_to_one_record_sets_no_cookie_for_the_next(project, site):
    def late(request):
        request.pause(0.2)
        request.answer("", headers={"Set-Cookie": "user=alice"})

    project.write(
        "child.py",
        f"""
        import asyncio
        left = []
        async def main(g):
            if g.input == "alice":
                left.append(asyncio.create_task(g.http.get("{site.route(late)}")))
                return await asyncio.sleep(0)
            await left[0]
            await g.http.get("{site.page("")}")
        """,
    )
    project.write("users.json", '["alice", "bob"]')
    project.write("schedules.toml", BATCH)
    project.guida("batch", "run", "d", "--strict")
    assert [request.headers["Cookie"] for request in site.requests] == [None, None]


async def test_a_record_keeps_its_own_storage_when_its_tab_is_replaced(site):
    chromium, page = Chromium(), site.page("<h1>a</h1>")
    try:
        g = Worker(chromium.tabs(Identity(BrowserOptions().for_independent_runs()), count=1).tab(0))
        for _ in range(2):
            await g.title(page)
            assert await g.dom.evaluate("[document.cookie, localStorage.length]") == ["", 0]
            await g.dom.evaluate("document.cookie = 'a=1', localStorage.a = 1")
            with pytest.raises(NavigationError):
                await g.nav.navigate_to_url(site.route(lambda request: request.pause()), timeout=50)
            await g.title(page)
            assert await g.dom.evaluate("[document.cookie, localStorage.a]") == ["a=1", "1"]
            await g.next_item()
    finally:
        await chromium.close()
