"""Items that may have had an effect, rejections, and the keys that batches and dispatchers remember."""

import json
from contextlib import closing
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.rules.work import repeats
from guida_cli.rules.work.repeats import Past, Terms
from tests.chaos.till import Till
from tests.harness import both_stores

SCRIPT = """
    import os

    async def main(g):
        order, then = g.input["order"], g.input.get("then")
        headers = {"Idempotency-Key": g.idempotency_key} if then == "keyed" else {}
        if then != "read":
            await g.http.post("URL/charges", {"order": order}, headers=headers)
        if then in ("throw", "keyed"):
            raise RuntimeError("a bug")
        if then == "die":
            os.kill(os.getpid(), 9)
        if then == "abort":
            return g.queue.abort()
        if then == "reject":
            return g.queue.reject("no such customer")
        if then == "defer" and g.store.get("deferred", order) is None:
            g.store.put("deferred", order, True)
            return g.queue.defer(None, 10)
        g.queue.commit()
"""
LISTS = """
    [tasks.bill]
    dispatch = "charge"
    timezone = "Pacific/Auckland"
    [tasks.post.batch]
    source = "list.json"
    consumer = "send.py"
    key = "order"
    {once}
    [dispatchers.charge]
    source = "list.json"
    child = "send.py"
    key = "order"
    pause = "10ms"
    {once}
"""


@pytest.fixture
def till(project):
    with closing(Till(0)) as till:
        till.fault_rate = 0
        project.pool("send.py", SCRIPT.replace("URL", till.url), maxRetries=2)
        yield till


def orders(*thens):
    return [{"order": then or "plain", "then": then} for then in thens]


def declare(project, records, once=None):
    project.write("schedules.toml", LISTS.format(once=f'once = "{once}"' if once else ""))
    project.write("list.json", json.dumps(records))


@both_stores
def test_an_item_that_has_sent_something_is_not_run_again_unless_that_is_safe(project, till):
    project.enqueue(orders("die", None, "throw", "abort", "reject", "keyed", "defer"), key_field="order")
    project.guida("workers", "start", "--drain", code=None)
    [account] = project.drain(code=1)["queues"]
    assert (account["done"], account["rejected"], account["totalUnknown"]) == (2, 1, 3)
    fates = {one["key"]: one["fate"] for one in project.dead()}
    assert fates == {
        "die": "unknown",
        "throw": "unknown",
        "abort": "unknown",
        "reject": "rejected",
        "keyed": "failed",
    }
    assert project.dead()[0]["sent"] == f"POST {till.url}/charges"
    once = dict.fromkeys(["die", "plain", "throw", "abort", "reject"], 1)
    assert till.books == once | {"keyed": 3, "defer": 2}

    assert project.json("dead-letter", "retry", "q", "--all") == {"retried": 1, "unknown": 3, "rejected": 1}
    assert "resolve q 1" in project.guida("dead-letter", "retry", "q", 1, code=2).stderr
    project.guida("dead-letter", "resolve", "q", "--key", "die", "--as", "succeeded")
    project.guida("dead-letter", "resolve", "q", 3, "--as", "failed")
    assert project.json("dead-letter", "retry", "q", "--unknown") == {"retried": 1}
    counts = project.counts()
    assert (counts.done, counts.dead, counts.unknown, counts.rejected, counts.pending) == (3, 2, 0, 1, 2)


def test_an_idempotent_pool_retries_as_though_nothing_were_sent(project, till):
    project.pools({"queue": "q", "script": "send.py", "maxRetries": 1, "idempotent": True})
    project.enqueue(orders("throw"))
    project.drain(code=1)
    assert till.books == {"throw": 2} and project.dead()[0]["fate"] == "failed"


def test_a_script_that_takes_items_itself_answers_for_each_one_s_effects(project, till):
    project.enqueue(orders(None, "refused", "throw"))
    code = f"""
        async def main(g):
            while item := g.queue.dequeue("q"):
                if item.data["then"] == "refused":
                    g.queue.abort(item.id, "not today", retry=False)
                    continue
                await g.http.post("{till.url}/charges", item.data)
                assert not item.data["then"]
                g.queue.commit(item.id)
    """
    project.guida("run", project.write("take.py", code), code=1)
    assert [one["fate"] for one in project.dead()] == ["failed", "unknown"]


def test_a_queue_asks_before_it_forgets_the_keys_of_items_that_had_effects(project, till):
    project.enqueue(orders(None, "read", "throw"), key_field="order")
    project.drain(code=1)
    project.write("list.json", json.dumps(orders(None, "read", "throw")))
    enqueue = ["enqueue", "q", "--file", "list.json", "--key", "order"]
    for command in ([*enqueue, "--again"], [*enqueue, "--new-pass"], ["queue", "clear", "q"]):
        assert "the keys of 1 item that had an effect" in project.guida(*command, code=2).stderr
    assert project.json(*enqueue, "--new-pass", "--yes") == {"added": 2, "skipped": 1}


@both_stores
def test_one_script_gives_the_same_verdicts_in_a_batch_and_a_dispatch(project, till):
    declare(project, orders(None, "throw", "abort", "reject", "defer"))
    wanted = {"total": 5, "succeeded": 2, "failed": 0, "rejected": 1, "unknown": 2}
    for command in (["batch", "run", "post"], ["dispatch", "start", "charge"]):
        assert project.json(*command, code=1).items() >= wanted.items()
    assert "no such customer" in project.guida("dispatch", "failures", "charge").stdout
    assert [one["queue"] for one in project.json("queue", "list")] == ["q"]


@both_stores
def test_keys_outlive_their_records_and_are_left_out_by_name(project, till):
    declare(project, [{"order": "a"}, {"order": "b", "cents": 1}])
    project.guida("dispatch", "start", "charge")
    project.guida("prune", "--older-than", "0s", "--yes")
    declare(project, [{"order": "a"}, {"order": "b", "cents": 2}, {"order": "c"}])
    said = project.guida("dispatch", "start", "charge", code=1).stdout
    assert "2 skipped" in said and 'once = "ever"' in said and "other data: 'b'" in said
    assert "once" in project.json("alerts")[0]["text"]
    skipped = project.json("dispatch", "skipped", "charge")
    assert [(one["key"], one["differs"]) for one in skipped] == [("a", False), ("b", True)]
    assert till.books == {"a": 1, "b": 1, "c": 1}
    declare(project, [{"order": "a"}], once="ever")
    assert project.json("dispatch", "start", "charge")["skipped"] == 1
    assert project.json("dispatch", "start", "charge", "--again")["succeeded"] == 1


@pytest.mark.parametrize(
    ("store", "key", "group", "start", "name"),
    [
        ("sqlite", "", "batch", "run", "post"),
        ("postgres", "", "dispatch", "start", "charge"),
        ("sqlite", 'key = "order"\nonce = "run"', "dispatch", "start", "charge"),
    ],
)
def test_a_later_list_leaves_an_unknown_record_out_even_with_no_key(project, till, key, group, start, name):
    declare(project, orders(None, "throw"))
    project.write("schedules.toml", LISTS.format(once="").replace('key = "order"', key))
    project.guida(group, start, name, code=1)
    tried = project.json(group, start, name, "--dry-run")["runs"]
    assert [one["status"] for one in tried] == ["stopped", "skipped"]
    assert project.json(group, start, name, code=1)["skipped"] == 1
    assert till.books == {"plain": 2, "throw": 1}
    project.guida(group, "resolve", name, "--as", "failed")
    project.guida(group, start, name, code=1)
    assert till.books["throw"] == 2
    project.guida(group, start, name, "--again", code=1)
    assert till.books["throw"] == 3


@both_stores
def test_a_corrected_record_replaces_its_rejection_and_a_killed_child_is_not_called_harmless(project, till):
    declare(project, [{"order": "a", "then": "reject"}], once="ever")
    project.guida("dispatch", "start", "charge", code=1)
    declare(project, [{"order": "a", "then": "die"}], once="ever")
    project.guida("dispatch", "start", "charge", code=-9)
    [only] = project.json("dispatch", "failures", "charge")
    assert only["state"] == "unknown" and only["sent"].startswith("perhaps something")
    project.guida("dispatch", "start", "charge", code=1)
    assert "`guida dispatch resolve charge --as failed`" in project.json("alerts")[0]["advice"][-1]


def test_an_idempotent_batch_has_no_unknown_records_and_remembers_no_keys(project, till):
    declare(project, orders(None, "throw"))
    project.write("schedules.toml", LISTS.format(once="").replace("consumer", "idempotent = true\nconsumer"))
    for _ in range(2):
        assert project.json("batch", "run", "post") == {"total": 2, "succeeded": 1, "failed": 1}


def test_a_batch_remembers_only_the_keys_that_had_an_effect(project, till):
    declare(project, orders("read", None, "read", None), once="ever")
    assert project.json("batch", "run", "post") == {"total": 4, "succeeded": 3, "failed": 0, "skipped": 1}
    assert project.json("batch", "run", "post")["skipped"] == 2
    assert till.books == {"plain": 1}


def test_a_period_goes_by_the_planned_time_in_the_task_s_zone(project, till):
    declare(project, orders(None), once="month")
    # In UTC, the first two are on one day.
    times = [
        "2026-03-31T23:30",
        "2026-04-01T00:30",
        "2026-04-30T12:00",
        "2026-02-10T12:00",
        "2026-03-01T00:00",
    ]
    assert [project.json("schedule", "run", "bill", "--at", at)["succeeded"] for at in times] == [
        1,
        1,
        0,
        1,
        0,
    ]


@given(st.lists(st.integers(0, 900), max_size=200), st.sampled_from(["day", "week", "month", "ever", None]))
def test_no_period_gets_a_key_twice(offsets, once):
    def period(day):
        return {"day": day, "week": day.isocalendar()[:2], "month": (day.year, day.month)}.get(once)

    days, served = (), set()
    for ordinal in (date(2027, 1, 1).toordinal() + offset for offset in offsets):
        may_run = not repeats.obstacle(Past(sent_on=days), Terms(once=once, day=ordinal))
        is_new = period(date.fromordinal(ordinal)) not in served
        assert may_run == is_new or (len(served) > 100 and not may_run)
        if may_run:
            days = repeats.with_day(days, ordinal)
            served.add(period(date.fromordinal(ordinal)))
