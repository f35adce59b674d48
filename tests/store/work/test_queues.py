"""Order, keys, groups, holds and dead letters."""

import json
from datetime import datetime
from itertools import pairwise

import pytest

from guida_cli.rules.work.causes import cause_of
from guida_cli.rules.work.transitions import backoff
from tests.harness import both_stores, both_stores_long

RECORD = """
    async def main(g):
        g.store.put("out", g.worker.get_context().item.id, g.input)
        g.queue.commit()
"""


def worked(project):
    return list(project.results().values())


@both_stores
def test_higher_priority_goes_first_then_the_oldest_whatever_the_group(project):
    project.pool("record.py", RECORD)
    project.enqueue(["low"], "--priority", "-1")
    project.enqueue(["first"], "--group", "a")
    project.enqueue(["second"])
    project.enqueue(["third"], "--group", "a")
    project.enqueue(["urgent"], "--priority", "5", "--group", "b")
    order = ["urgent", "first", "second", "third", "low"]
    assert [item["data"] for item in project.json("queue", "peek", "q")] == order
    project.drain()
    assert worked(project) == order


@both_stores
def test_round_robin_takes_hosts_in_turn(project):
    project.pool("record.py", RECORD, dequeue="round-robin")
    project.enqueue([{"url": f"http://{host}.test/"} for host in "aaabbc"], "--group-by", "host")
    project.drain()
    assert "".join(data["url"][7] for data in worked(project)) == "abcaba"


@both_stores
def test_a_group_cooldown_spaces_its_checkouts_across_workers(project):
    project.pool("record.py", RECORD, groupCooldown="200ms", concurrency=4)
    project.enqueue([{"g": group} for group in "aaaabb"], "--group-by", "g")
    project.drain()
    started = {
        task["itemId"]: datetime.fromisoformat(task["startedAt"]) for task in project.json("tasks", "list")
    }
    for ids in ([1, 2, 3, 4], [5, 6]):
        assert all((started[b] - started[a]).total_seconds() >= 0.198 for a, b in pairwise(ids))
    assert started[5] < started[2]


@both_stores
def test_cooling_items_count_as_delayed(project):
    project.enqueue([1, 2], "--group", "a")
    project.enqueue([3])
    project.guida("queue", "cooldown", "q", "a", "1h")
    counts = {"pending": 3, "eligible": 1, "delayed": 2, "held": 0, "inFlight": 0, "done": 0, "dead": 0}
    assert project.json("queue", "list") == [
        {"queue": "q", **counts, "superseded": 0, "rejected": 0, "unknown": 0}
    ]
    assert project.json("queue", "show", "q")["coolingGroups"][0]["items"] == 2
    project.guida("queue", "cooldown", "q", "a", "0")
    assert project.counts().eligible == 3


@both_stores
def test_a_key_is_known_until_it_is_cleared_and_again_skips_only_the_unfinished(project):
    project.pool("record.py", RECORD)
    assert project.enqueue([{"id": 1}, {"ID": "1"}, {"id": 2}], "--key", "id") == {"added": 2, "skipped": 1}
    assert project.enqueue([{"id": 1}], "--key", "id", "--again") == {"added": 0, "skipped": 1}
    project.drain()
    assert "Skipped 1 item" in project.guida("enqueue", "q", '{"id": 1}', "--key", "id").stdout
    assert project.enqueue([{"id": 1}, {"id": 1}], "--key", "id", "--again") == {"added": 1, "skipped": 1}
    assert project.json("queue", "remove", "q", "--key", "2", "--yes") == {"removed": 1}
    assert project.enqueue([{"id": 2}], "--key", "id")["added"] == 1
    assert "--yes" in project.guida("queue", "clear", "q", code=2).stderr
    assert project.json("queue", "clear", "q", "--yes") == {"removed": 3}
    assert project.enqueue([{"id": 1}, {"id": 2}], "--key", "id")["added"] == 2


@both_stores
def test_held_work_waits_with_its_reason_and_a_drain_says_so(project):
    project.pool("record.py", RECORD)
    project.enqueue(["free", "own hold"])
    project.enqueue(["group"], "--group", "a")
    project.guida("queue", "hold", "q", "2", "--reason", "ask legal")
    project.guida("queue", "hold", "q", "--group", "a")
    project.guida("queue", "hold", "q", "3")
    project.enqueue(["later in the group"], "--group", "a")

    assert (project.drain(code=3)["held"], worked(project)) == (3, ["free"])
    status = project.status()
    assert (status["heldItemCount"], status["heldGroupCount"], status["eligibleRemaining"]) == (3, 1, 0)
    assert "3 items held: ask legal" in status["waitingReason"]

    assert project.json("queue", "release", "q", "--group", "a") == {"released": 1, "held": 2}
    assert project.json("queue", "release", "q", "--all") == {"released": 2, "held": 0}
    assert project.drain()["done"] == 3


@both_stores_long
def test_dead_letters_are_grouped_by_cause_and_retried_with_their_history(project):
    project.pool(
        "fail.js",
        """
        if (g.workspace.getEntry("mended")) g.queue.commit();
        else g.queue.abort(null, g.input < 4 ? `no price on http://shop.test/${g.input}` : "signed out");
        """,
        maxRetries=1,
    )
    project.enqueue(range(6))
    project.drain(code=1)
    causes = project.json("dead-letter", "list", "dead_q", "--causes")
    assert [(c["cause"], c["count"]) for c in causes] == [("no price on <url>", 4), ("signed out", 2)]

    assert "say which" in project.guida("dead-letter", "retry", "q", code=2).stderr
    assert "has no item 99" in project.guida("dead-letter", "retry", "q", "1", "99", code=2).stderr
    assert project.json("dead-letter", "retry", "q", "1") == {"retried": 1}
    project.drain(code=1)
    again = project.json("dead-letter", "show", "1")
    assert (again["attempts"], len(again["errors"])) == (2, 4)

    project.write("mended", "")
    assert project.json("dead-letter", "retry", "q", "--match", "SIGNED") == {"retried": 2}
    assert project.json("dead-letter", "purge", "q", "2", "--yes") == {"purged": 1}
    assert project.json("dead-letter", "retry", "q", "--all") == {"retried": 3}
    assert project.drain()["done"] == 5


@both_stores
def test_hostile_text_is_stored_and_shown_as_text(project):
    nasty = "[/x] \x1b[2J \0 \ud800 \x9b"
    project.pool("throw.js", "throw new Error(g.input.text)", maxRetries=0)
    project.guida("enqueue", "q", f'{{"id": 9007199254740993, "price": 1.10, "text": {json.dumps(nasty)}}}')
    log = project.guida("workers", "start", "--drain", code=1).stderr
    commands = (["dead-letter", "list", "q"], ["dead-letter", "show", "1"], ["tasks", "show", "1"])
    for shown in [log, *(project.guida(*command).stdout for command in commands)]:
        assert "[/x] \\x1b[2J \\x00 \\ud800 \\x9b" in shown and "\x1b" not in shown
    listed = project.guida("dead-letter", "list", "q", "--json").stdout
    assert (
        '"id": 9007199254740993, "price": 1.10' in listed and json.loads(listed)[0]["data"]["text"] == nasty
    )


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("a.js:5: http://x.test/1 answered 500 Oops", "a.js:5: http://x.test/2?b=3 answered 500 Oops", True),
        ("a.js:5: http://x.test/1 answered 500", "a.js:5: http://x.test/1 answered 404", False),
        ("order A-1041 of ann@x.test is locked", "order B-7 of bo@y.test is locked", True),
        ("a.py:5: KeyError: 'price'", "a.py:6: KeyError: 'price'", False),
    ],
)
def test_causes_ignore_what_only_tells_items_apart(one, other, same):
    assert (cause_of(one) == cause_of(other)) is same


def test_the_retry_delay_doubles_with_jitter_up_to_five_minutes():
    assert [backoff(attempt, 1, 0) for attempt in (1, 2, 3, 9, 10, 5000)] == [1, 2, 4, 256, 300, 300]
    assert (backoff(2, 1, 1), backoff(1, 3600, 1)) == (2.5, 3600)
