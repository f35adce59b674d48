"""Work that starts from a saved session."""

import json

import pytest

from tests.harness import both_stores_long, until

VISIT = """
async def main(g):
    seen = []
    for way, url in g.input:
        if way == "http":
            seen.append((await g.http.get(url)).body[3:-4])
        else:
            await g.nav.navigate_to_url(url)
            seen.append(await g.dom.extract_content("p"))
    g.store.put("out", str(g.worker.get_context().item.id), seen)
    g.queue.commit()
"""
MEMBERS_ONLY = """
await g.nav.navigateToUrl(g.input.url);
const who = await g.dom.extractContent("p");
const overHttp = (await g.http.get(g.input.url)).body;
g.store.put("out", String(g.input.n), [who, overHttp]);
if (who === "nobody") g.worker.holdPool("signed out of the club");
else g.queue.commit();
"""
isolations = pytest.mark.parametrize("isolation", ["shared", "item"])


def items(project):
    return [(item["state"], item["attempts"]) for item in project.json("queue", "peek", "q")]


@isolations
def test_rotated_cookies_reach_pages_requests_later_items_and_the_next_run(project, club, isolation):
    project.pool("a.py", VISIT, browser={"session": "club", "isolation": isolation})
    club.sign_in(project, "ada")
    page, http = ["page", club.rotate], ["http", club.rotate]
    for visits in [[page, http, http, page], [page], [http], [http, page]], [[page, http]], [[http]]:
        project.enqueue(visits)
        project.drain()
    assert [who for seen in project.results().values() for who in seen] == ["ada"] * 11


def test_isolated_items_share_the_sign_in_and_nothing_else(project, club):
    project.pool("a.py", VISIT, browser={"session": "club", "isolation": "item"})
    club.sign_in(project, "ada")
    shop = club.page("<p>shop</p>", headers={"Set-Cookie": "basket=full; Path=/"})
    project.enqueue([[["page", shop], ["http", shop]], [["page", club.me], ["http", club.me]]])
    project.drain()
    [ticket] = club.members
    assert [request.headers["Cookie"] for request in club.asked_for(club.me)] == [f"ticket={ticket}"] * 2


@pytest.mark.parametrize("way", ["page", "http"])
def test_a_late_rotation_does_not_overwrite_a_newer_sign_in(project, club, way):
    signed_in_again = []

    def late(request):
        until(lambda: signed_in_again)
        club.routes["/rotate"](request)

    project.pool("a.py", VISIT, concurrency=2, browser={"session": "club"})
    club.sign_in(project, "ada")
    project.enqueue([[[way, club.route(late, "/late")]]])
    project.start("workers", "start")
    until(lambda: club.asked_for("/late"))
    club.sign_in(project, "bob")
    saved = (project.root / ".guida/sessions/club.json").read_bytes()
    project.enqueue([[[way, club.me]]])
    until(lambda: project.counts().done == 1)
    signed_in_again.append(True)
    until(lambda: project.counts().done == 2)
    project.enqueue([[[way, club.me]]])
    until(lambda: project.counts().done == 3)
    assert project.results() == {"1": ["ada"], "2": ["bob"], "3": ["bob"]}
    assert (project.root / ".guida/sessions/club.json").read_bytes() == saved


@pytest.mark.parametrize(("content", "message"), [(None, 'there is no session "club"'), ("{", "not a saved")])
def test_an_unusable_session_is_one_message_and_costs_no_attempt(project, content, message):
    project.pool("a.js", "g.queue.abort()", concurrency=2, browser={"session": "club"})
    project.enqueue([1, 2])
    if content:
        project.write(".guida/sessions/club.json", content)
    for command in ["workers start --drain", "workers run-one q", "run a.js --session club"]:
        [said] = project.guida(*command.split(), code=2).stderr.splitlines()
        assert message in said and "guida login club URL" in said
    [problem] = project.json("check", code=2)["problems"]
    assert message in problem
    assert items(project) == [("ready", 0)] * 2


def test_batches_and_dispatchers_start_signed_in(project, club):
    project.write("list.js", "function main() { return [{n: 1}] }")
    project.write(
        "who.js", f"await g.nav.navigateToUrl({json.dumps(club.me)}); g.log(await g.dom.extractContent('p'))"
    )
    project.write(
        "schedules.toml",
        """
        [tasks.nightly]
        every = "1d"
        batch = { producer = "list.js", consumer = "who.js", browser = { session = "club" } }
        [dispatchers.round]
        producer = "list.js"
        child = "who.js"
        browser = { session = "club" }
        """,
    )
    commands = [("schedule", "run", "nightly"), ("dispatch", "start", "round")]
    for command in [*commands, ("check",)]:
        refused = project.guida(*command, code=2)
        assert 'there is no session "club"' in refused.stdout + refused.stderr
    club.sign_in(project, "ada")
    for command in commands:
        project.guida(*command)
    [ticket] = club.members
    assert [request.headers["Cookie"] for request in club.asked_for(club.me)] == [f"ticket={ticket}"] * 2


def expired(project, club, **browser):
    project.pool("a.js", MEMBERS_ONLY, concurrency=2, maxRetries=0, browser={"session": "club", **browser})
    club.sign_in(project, "ada")
    club.members.clear()
    project.enqueue([{"n": n, "url": club.me} for n in range(4)])


@both_stores_long
def test_a_hold_ends_a_drain_at_no_cost_and_a_new_sign_in_lifts_it(project, club):
    expired(project, club)
    drained = project.guida("workers", "start", "--drain", code=3)
    assert "signed out of the club" in drained.stdout and "signed out of the club" in drained.stderr
    assert "signed out of the club" in project.status()["waitingReason"]
    assert items(project) == [("ready", 0)] * 4 and project.results() == {}
    visits = len(club.requests)
    assert project.drain(code=3)["queues"][0]["holdReason"] == "signed out of the club"
    assert len(club.requests) == visits
    club.sign_in(project, "bob")
    assert project.drain()["done"] == 4


def test_no_sign_in_lifts_an_operators_pause(project, club):
    expired(project, club)
    project.drain(code=3)
    project.guida("workers", "pause", "q")
    club.sign_in(project, "bob")
    assert project.drain(code=3)["done"] == 0


@isolations
def test_a_running_pool_takes_up_a_new_sign_in_on_resuming(project, club, isolation):
    expired(project, club, isolation=isolation)
    pool = project.start("workers", "start")
    until(lambda: "signed out of the club" in pool.output(), "the hold")
    club.sign_in(project, "bob")
    project.guida("workers", "resume", "q")
    until(lambda: project.counts().done == 4)
    assert list(project.results().values()) == [["bob", "<p>bob</p>"]] * 4


def test_an_item_that_began_before_a_new_sign_in_holds_nothing(project, club):
    def sign_in_meanwhile(request):
        if not club.members:
            club.sign_in(project, "bob")
        club.routes["/me"](request)

    project.pool("a.js", MEMBERS_ONLY, maxRetries=0, browser={"session": "club"})
    club.sign_in(project, "ada")
    club.members.clear()
    project.enqueue([{"n": 1, "url": club.route(sign_in_meanwhile)}])
    assert project.drain()["done"] == 1
