"""Signing in by script: once for everyone, again when the session expires, and never so often as to lock an account."""

import json

import pytest

from tests.harness import until
from tests.network.sessions.club import cookie

LOGIN = """
await g.nav.navigateToUrl("DOOR");
await g.dom.fill("input", "ada");
await g.dom.press("input", "Enter");
"""
BY_REQUEST = 'def main(g):\n    g.http.get("URL/enter?who=ada")\n'
WORK = """
async def main(g):
    who = (await g.http.get("URL/me")).body
    if "nobody" in who or g.input == "never":
        return g.worker.sign_in_again()
    if g.input == "expire":
        await g.http.get("URL/expire")
    g.store.put("out", g.input, who)
    g.queue.commit()
"""


def set_up(project, club, items, login=BY_REQUEST, **browser):
    club.route(lambda request: (club.members.clear(), request.answer("")), "/expire")
    project.write("login.py", login.replace("URL", club.url))
    project.pool(
        "a.py",
        WORK.replace("URL", club.url),
        concurrency=4,
        maxRetries=0,
        browser={"login": "login.py"} | browser,
    )
    project.enqueue(items)


def test_two_processes_sign_in_once_and_once_more_when_the_session_expires(project, club):
    set_up(project, club, map(str, range(30)))
    workers = [project.start("workers", "start") for _ in range(2)]
    until(lambda: project.counts().done == 30)
    assert len(club.asked_for("/enter")) == 1
    club.members.clear()
    project.enqueue(map(str, range(30, 60)))
    until(lambda: project.counts().done == 60 or any(one.poll() for one in workers))
    assert len(club.asked_for("/enter")) == 2
    assert (set(project.results().values()), project.dead()) == ({"<p>ada</p>"}, [])


def test_a_form_signs_in_a_pool_with_no_browser_and_its_storage_is_kept(project, club):
    project.write("login.js", LOGIN.replace("DOOR", club.door))
    set_up(project, club, ["a"], render="http", session="club")
    project.write("queues.json", (project.root / "queues.json").read_text().replace("login.py", "login.js"))
    project.guida("check")
    project.drain()
    assert project.results() == {"a": "<p>ada</p>"}
    saved = json.loads((project.root / ".guida/sessions/club.json").read_text())
    assert [origin["localStorage"] for origin in saved["origins"]] == [[{"name": "badge", "value": "gold"}]]


def test_a_login_that_keeps_failing_holds_the_pool_until_it_is_resumed(project, club):
    set_up(project, club, list("abcdef"), BY_REQUEST + '    raise ValueError("wrong password")\n')
    for _ in range(2):
        said = project.guida("workers", "start", "--drain", code=3)
        assert "login.py has run 3 times in vain" in said.stdout and "wrong password" in said.stdout
        assert len(club.asked_for("/enter")) == 3
    assert {item["attempts"] for item in project.json("queue", "peek", "q")} == {0}
    project.write("login.py", BY_REQUEST.replace("URL", club.url))
    project.guida("workers", "resume", "q")
    project.drain()
    assert len(project.results()) == 6


def test_a_login_that_only_seems_to_work_holds_the_pool_too(project, club):
    club.page("", path="/wrong", headers={"Set-Cookie": "ticket=none"})
    set_up(project, club, list("abcdef"), BY_REQUEST.replace("enter", "wrong"))
    assert "items still asked to sign in again" in project.guida("workers", "start", "--drain", code=3).stdout
    assert (len(club.asked_for("/wrong")), project.dead()) == (3, [])


def test_an_item_that_no_sign_in_helps_dies_alone(project, club):
    set_up(project, club, ["never", *map(str, range(400))])
    project.drain(code=1)
    assert (len(project.results()), len(project.dead())) == (400, 1)
    assert len(club.asked_for("/enter")) <= 4


def test_a_sign_in_that_a_signal_cuts_short_is_no_failure(project, club):
    set_up(project, club, ["a", "b"], BY_REQUEST + "    g.sleep(60_000)\n")
    drain = project.start("workers", "start", "--drain", "--grace", "0")
    until(lambda: club.asked_for("/enter"))
    drain.terminate()
    assert drain.wait(30) == 130, drain.output()
    assert json.loads((project.root / ".guida/sessions/login-py.tries").read_text())["count"] == 0
    assert [item["attempts"] for item in project.json("queue", "peek", "q")] == [0, 0]


def test_a_batch_signs_in_and_runs_a_record_again(project, club):
    set_up(project, club, [])
    project.write("child.py", WORK.replace("URL", club.url).replace("    g.queue.commit()\n", ""))
    project.write("list.json", '["expire", "after"]')
    table = '[tasks.b.batch]\nconsumer = "child.py"\nsource = "list.json"\nbrowser = { login = "login.py" }'
    project.write("schedules.toml", table)
    project.guida("batch", "run", "b", "--strict")
    assert (len(project.results()), len(club.asked_for("/enter"))) == (2, 2)


@pytest.mark.long
def test_a_playwright_storage_state_works_as_a_session(project, club):
    storage = [{"origin": club.url, "localStorage": [{"name": "badge", "value": "gold"}]}]
    project.write(
        "auth/state.json", json.dumps({"cookies": [cookie("ticket", club.admit("ada"))], "origins": storage})
    )
    script = f"""async function main() {{
      await g.nav.navigateToUrl("{club.rotate}");
      return [await g.dom.extractContent("p"), await g.dom.evaluate("localStorage.badge")];
    }}"""
    for _ in range(2):
        assert project.run("a.js", script, "--session", "auth/state.json") == ["ada", "gold"]
