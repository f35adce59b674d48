import asyncio
import signal
from contextlib import closing

import pytest

from guida_cli.operations.ledger import ledger
from guida_cli.operations.reviews import reviews
from guida_cli.operations.work import dead_letters, queues, tasks
from guida_cli.store.work.states import WAITING
from guida_cli.store.work.tasks import TaskFilter
from tests.chaos.till import Till
from tests.harness import until

ACTIONS = [
    {"key": "a", "label": "Approve", "then": "commit"},
    {"key": "r", "label": "Reject", "then": "abort"},
    {"key": "m", "label": "Pay", "then": {"move": "pay"}},
    {"key": "g", "label": "Pay again", "then": {"move": "pay", "again": True}},
]
BOTH_STORES = pytest.mark.parametrize("store", ["sqlite", "postgres"])


def declare(project, names="abcd", *, workflow=None, script=None, **fields):
    actions = ACTIONS + ([{"key": "s", "label": "Send", "then": {"script": script}}] if script else [])
    project.write("pay.py", "def main(g): g.queue.commit()")
    project.pools(
        {"queue": "pay", "script": "pay.py"}, reviews=[{"queue": "q", "actions": actions, **fields}]
    )
    if names:
        project.enqueue([{"name": name} for name in names], key_field="name", workflow=workflow)


def shows(name):
    return f'"name": "{name}"'


def waiting(project, queue="q"):
    return queues.peek(project.workspace, queue, WAITING, None)


def decisions(project):
    found = reviews.decisions(project.workspace, "q", None)
    return [(one.item_key, one.label, bool(one.undone_at)) for one in reversed(found)]


@BOTH_STORES
def test_keys_and_buttons_decide_items_and_every_decision_is_recorded(project, review):
    declare(project, "abcde")

    @review
    async def _(user):
        await user.sees(shows("a"), "5 to go")
        await user.press("a", shows("b"), "#1 is done")
        await user.click("Note")
        await user.type("a fake", "Note a fake")
        await user.click("Reject", shows("c"), "#2 is a dead letter")
        await user.press("m", shows("d"), "moved to pay")
        await user.press(">", shows("e"), "3 decided", "1 delayed")

    counts = project.counts()
    assert (counts.done, counts.dead, counts.delayed, counts.eligible, counts.in_flight) == (2, 1, 1, 1, 0)
    assert project.dead()[0]["lastError"] == "Reject, by ana: a fake"
    assert [(item.key, bytes(item.data)) for item in waiting(project, "pay")] == [("c", b'{"name": "c"}')]
    recorded = project.json("review", "q", "--decisions")
    assert [(one["itemKey"], one["effect"], one["reviewer"], one["note"]) for one in recorded] == [
        ("d", "later", "ana", None),
        ("c", "move", "ana", None),
        ("b", "abort", "ana", "a fake"),
        ("a", "commit", "ana", None),
    ]


def test_a_reviewer_switches_between_the_items_in_hand(project, review):
    declare(project)

    @review
    async def _(user):
        await user.sees("#1 #2 #3")
        await user.press("right", shows("b"))
        await user.click("#3", shows("c"))
        await user.press("a", "#1 #2 #4", shows("a"))

    assert decisions(project) == [("c", "Approve", False)]


def test_a_key_that_comes_before_the_next_item_is_shown_decides_nothing(project, review):
    declare(project)

    @review
    async def _(user):
        await user.sees(shows("a"))
        for key in "aaa":
            user.app.press(key)
        await user.sees(shows("b"), "#1 is done")

    assert decisions(project) == [("a", "Approve", False)]


def test_an_empty_review_waits_for_items(project, review):
    declare(project, "")

    @review
    async def _(user):
        await user.sees("Nothing to review in q")
        assert "Approve" not in user.text
        await user.press("u", "no decision to undo")
        project.enqueue([{"name": "late"}])
        await user.sees(shows("late"), "Approve")


@BOTH_STORES
def test_undo_puts_items_and_the_ledger_back_as_they_were(project, review):
    declare(project, "abcdef", workflow="checks")

    def state():
        found = ledger.items(project.workspace, ledger.ledger.LedgerFilter(), None, 0)
        return waiting(project), [
            (i.state, i.stage, i.attempts, i.last_error, i.queue_item_id) for i in found
        ]

    items, ledger_items = state()

    @review
    async def _(user):
        await user.sees(shows("a"), "Key a ")
        for key, following in zip("arm>", "bcde", strict=True):
            await user.press(key, shows(following))
            await user.until(lambda: not user.app.busy)
        assert [item[:2] for item in state()[1][:3]] == [
            ("completed", "q"),
            ("dead", "q"),
            ("pending", "pay"),
        ]
        for number, name in zip("4321", "dcba", strict=True):
            await user.press("u", shows(name), f"on #{number}.")
        assert project.counts().in_flight == 3

    now = state()
    assert [(i.id, i.state, i.attempts, i.last_error) for i in now[0]] == [
        (i.id, "ready", 0, None) for i in items
    ]
    assert now[1] == ledger_items
    assert waiting(project, "pay") == []
    assert [undone for *_, undone in decisions(project)] == [True] * 4
    events = ledger.history(project.workspace, "checks", "a").events
    assert [(e.event_type, e.message) for e in events if "review" in e.event_type] == [
        ("reviewed", "Approve, by ana"),
        ("review_undone", "Approve, by ana"),
    ]
    assert project.json("ledger", "reconcile")["differences"] == []


def test_a_moved_item_waits_for_an_undo_and_cannot_be_undone_once_it_was_taken(project, review):
    declare(project, "ab", workflow="checks", undoWindow=0)

    @review
    async def _(user):
        await user.sees(shows("a"))
        await user.press("m", "moved to pay")
        await asyncio.to_thread(project.drain)
        await user.press("u", 'cannot be undone: it has been taken from the queue "pay"')

    assert decisions(project) == [("a", "Pay", False)]
    assert ledger.history(project.workspace, "checks", "a").state == "completed"

    async def move(user):
        await user.sees(shows("b"))
        await user.press("m", "moved to pay")

    review(move, undo_window=600)
    assert [item.state for item in waiting(project, "pay")] == ["delayed"]


@pytest.mark.parametrize(
    ("key", "meanwhile"),
    [
        ("r", lambda project: project.guida("dead-letter", "retry", "q", "--all")),
        ("r", lambda project: project.guida("dead-letter", "purge", "q", "--yes")),
        ("a", lambda project: project.enqueue([{"name": "a"}], "--key", "name", "--again")),
    ],
    ids=["retried", "purged", "enqueued again"],
)
def test_undo_is_refused_once_something_else_has_happened_to_the_item(project, review, key, meanwhile):
    declare(project, "ab")

    @review
    async def _(user):
        await user.sees(shows("a"))
        await user.press(key, "#1 is")
        await asyncio.to_thread(meanwhile, project)
        await user.press("u", "cannot be undone")

    assert not decisions(project)[0][2]


def test_undo_is_refused_once_the_ledger_item_has_moved_on(project, review):
    declare(project, "ab", workflow="checks")
    hand_on = """
        def main(g):
            item = g.workflow.items.get("checks", "a")
            g.workflow.items.set_state(item.id, stage="shipped")
    """

    @review
    async def _(user):
        await user.sees(shows("a"))
        await user.press("a", "#1 is done")
        await asyncio.to_thread(project.run, "ship.py", hand_on)
        await user.press("u", "its ledger item or its run has moved on")


def test_a_move_never_drops_an_item_whose_key_the_other_queue_has(project, review):
    declare(project, "a")
    project.enqueue([{"name": "a"}], key_field="name", queue="pay")

    @review
    async def _(user):
        await user.sees(shows("a"))
        await user.press("g", "nothing was moved", "which is ready")
        await asyncio.to_thread(project.drain)
        await user.press("m", "nothing was moved", "which is done", shows("a"))
        assert decisions(project) == []
        await user.press("g", "moved to pay")
        await user.press("u", "Undid")

    assert project.enqueue([{"name": "a"}], "--key", "name", queue="pay") == {"added": 0, "skipped": 1}


SCRIPTS = {
    "send.py": """
        async def main(g):
            print("sending", g.input["name"])
            g.store.put("out", g.input["name"], 1)
            if g.input["name"] == "b":
                raise ValueError("no address")
            g.queue.commit()
    """,
    "send.js": """
        function main() {
          console.log("sending", g.input.name);
          g.store.put("out", g.input.name, 1);
          if (g.input.name === "b") throw new Error("no address");
          g.queue.commit();
        }
    """,
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_gives_the_verdict_and_one_that_fails_decides_nothing(project, review, script):
    project.write(script, SCRIPTS[script])
    declare(project, "ab", script=script)

    @review
    async def _(user):
        await user.sees(shows("a"))
        await user.press("s", shows("b"), "#1 is done")
        await user.press("u", f"cannot be undone: it ran {script}")
        await user.press("s", "nothing was decided", "no address", shows("b"))

    assert decisions(project) == [("a", "Send", False)]
    assert project.results() == {"a": 1}
    assert [(item.key, item.state, item.attempts) for item in waiting(project)] == [("b", "ready", 0)]
    [task] = tasks.latest(project.workspace, TaskFilter("review", status="succeeded"), None)
    assert task.script == script
    assert [line.text for line in tasks.detail(project.workspace, task.id).log] == ["sending a"]


def test_a_script_that_fails_after_an_effect_takes_its_item_from_the_reviewer(project, review):
    with closing(Till(0)) as till:
        till.fault_rate = 0
        post = f'await g.http.post("{till.url}/charges", {{"order": g.input["name"]}})'
        project.write("send.py", f'async def main(g):\n    {post}\n    raise ValueError("a bug")')
        declare(project, "ab", script="send.py")

        @review
        async def _(user):
            await user.sees(shows("a"))
            await user.press("s", "item 1 is unknown", shows("b"))

    assert [(one["key"], one["fate"]) for one in project.dead()] == [("a", "unknown")]
    assert till.books == {"a": 1}


def test_quitting_waits_for_a_script_and_quitting_again_cuts_it_off(project, terminal):
    project.write("slow.py", "async def main(g):\n    g.log('under way')\n    await g.sleep(600_000)")
    declare(project, "a", script="slow.py")
    screen = terminal("review", "q", "--no-browser")
    screen.sees("#1")
    screen.press("s")
    screen.sees("under way")
    screen.press("q")
    screen.sees("Press q again")
    screen.press("q")

    assert screen.ends() == 0
    assert [(item.state, item.attempts) for item in waiting(project)] == [("ready", 0)]


def test_cancelling_a_reviews_task_takes_the_item_away(project, review):
    declare(project, "ab")

    @review
    async def _(user):
        await user.sees(shows("a"))
        tasks.cancel(project.workspace, user.app.review.current.checkout.token)
        await user.sees(shows("b"), "item 1 was taken back")

    assert dead_letters.history(project.workspace, 1).last_error == "the task was cancelled"


@BOTH_STORES
def test_two_reviewers_never_hold_the_same_item(project, review, terminal):
    declare(project, "abcde")
    other = terminal("review", "q", "--no-browser", "--reviewer", "bo", "--tabs", "2")
    other.sees("#2")

    @review
    async def _(user):
        await user.sees("#3 #4 #5", "2 with others")
        other.press("a")
        await user.sees("1 with others")
        other.press("q")
        await user.press("a", "#4 #5 #2")

    assert other.ends() == 0
    other.sees("1 decision (1 Approve)")
    assert {one.item_key: one.reviewer for one in reviews.decisions(project.workspace, "q", None)} == {
        "a": "bo",
        "c": "ana",
    }


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGHUP, signal.SIGTERM])
def test_a_reviewer_that_is_ended_costs_its_items_nothing(project, terminal, ending):
    declare(project, "ab")
    screen = terminal("review", "q", "--no-browser")
    screen.sees("#2")
    screen.process.send_signal(ending)
    screen.ends()

    assert project.json("queue", "show", "q")["eligible"] == 2
    with project.reading() as tx:
        assert tx.rows("SELECT attempts, crashes, last_error FROM items") == [(0, 0, None)] * 2


@pytest.mark.parametrize("command", [("console",), ("review", "q", "--no-browser")])
def test_a_screen_opens_on_a_terminal_that_reports_no_size(project, terminal, command):
    declare(project, "a")
    screen = terminal(*command, rows=0, columns=0)
    screen.sees("Quit")
    screen.press("q")
    assert screen.ends() == 0


def test_a_reviewer_that_slept_past_its_lease_cannot_decide_what_another_has(project, review, terminal):
    declare(project, "a")
    project.env["GUIDA_LEASE"] = "2s"
    sleeper = terminal("review", "q", "--no-browser", "--reviewer", "bo")
    sleeper.sees("#1")
    with project.workspace.db.write():  # So that it does not fall asleep in the middle of a write.
        sleeper.process.send_signal(signal.SIGSTOP)
    sleeper.press("r")

    @review
    async def _(user):
        await user.sees(shows("a"))
        await user.press("a", "#1 is done")

    sleeper.process.send_signal(signal.SIGCONT)
    sleeper.sees("Nothing to review")
    until(lambda: not project.counts().in_flight)
    assert decisions(project) == [("a", "Approve", False)]


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ({"key": "u"}, 'the key "u" undoes'),
        ({"key": "ab"}, "one letter or digit"),
        ({"key": "a"}, 'two actions have the key "a"'),
        ({"then": "comit"}, 'did you mean "commit"'),
        ({"then": {"mvoe": "x"}}, 'did you mean "move"'),
        ({"then": {}}, 'give either "move"'),
        ({"then": {"move": "q"}}, "where they are already"),
        ({"then": {"move": "dead_q"}}, "cannot be a queue"),
    ],
)
def test_a_bad_action_is_named(project, action, words):
    actions = [ACTIONS[0], {"key": "z", "label": "Other", "then": "commit"} | action]
    project.pools(reviews=[{"queue": "q", "actions": actions}])
    with pytest.raises(Exception, match=rf"queues.json: reviews\[0\].*{words}"):
        reviews.declared(project.workspace, "q")


def test_a_review_that_cannot_start_says_why(project, terminal):
    declare(project, "a", script="missing.py")
    assert 'did you mean "q"' in project.guida("review", "qq", code=2).stderr
    assert "needs a terminal" in project.guida("review", "q", code=2).stderr
    assert "missing.py" in project.guida("check", code=2).stderr
    screen = terminal("review", "q")
    assert screen.ends() == 2
    screen.sees("missing.py")
