"""The same keys, enqueued again night after night: each run keeps its account, and no retry repeats work."""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from guida_cli import connect
from guida_cli.engine.execution import outcomes
from guida_cli.operations.ledger import ledger
from guida_cli.operations.work import dead_letters, enqueueing, queues
from guida_cli.rules.work import transitions
from guida_cli.store import processes
from guida_cli.store.ledger.ledger import Fields, LedgerFilter
from guida_cli.store.work import checkouts, enqueue, tasks
from guida_cli.store.work.states import WAITING
from tests.harness import both_stores, both_stores_long

STAGES = ("bill", "ship")


def night(project, keys, queue="bill", workflow="w"):
    records = [enqueueing.Record(json.dumps({"n": key}), {"n": key}, 0) for key in keys]
    plan = enqueueing.Plan(enqueue.Options(again=True), "n", workflow=workflow)
    return enqueueing.enqueue_records(project.workspace, queue, records, plan, str).run_id


def work_one(project, queue, error=None, hand_on=None, again=True):
    """Takes the next item, and gives its verdict as a worker would. Returns its run and its key."""
    with project.workspace.db.write() as tx:
        processes.renew(tx, processes.ProcessRow("me", "host", 1), 30)
        taken = checkouts.take(tx, queue, 1, checkouts.Claimant("me", "worker", "s"))
    if not taken:
        return None
    [one], key, writes = taken, json.loads(taken[0].data)["itemKey"], []
    for stage in hand_on or ():
        fields = Fields("w", one.run_id, stage)
        entries, options = (
            [enqueueing.enveloped("1", fields, key, "")],
            enqueue.Options(again=again, workflow=fields),
        )
        writes.append(partial(enqueue.add, queue=stage, entries=entries, options=options))
    verdict = checkouts.ItemUpdate(one, transitions.failed(error) if error else transitions.COMMITTED)
    outcome = outcomes.Outcome(tasks.End(one.token, "succeeded"), checkouts.AttemptWrites([verdict], writes))
    assert project.workspace.db.transact(lambda tx: outcomes.save(tx, [outcome])) == [True]
    return one.run_id, key


def every_dead_letter(project, queue):
    return dead_letters.select(project.workspace, queue, (), dead_letters.EVERY)


def account(project, run):
    return {
        item.item_key: item.state
        for item in ledger.items(project.workspace, LedgerFilter(run_id=run), None, 0)
    }


def problems(project, **only):
    found = ledger.reconcile(project.workspace, only.get("workflow"), only.get("run"), fix=False)
    return [one.problem for one in found.differences]


@both_stores
def test_an_order_that_died_on_two_nights_and_was_billed_on_the_third_is_not_billed_again(project):
    project.pool("bill.py", "def main(g):\n    g.queue.commit()", queue="bill")
    runs = []
    for error in ("declined", "declined", None):
        runs.append(night(project, ["7"]))
        work_one(project, "bill", error)

    assert project.json("dead-letter", "retry", "bill", "--all") == {"retried": 0, "superseded": 2}
    first, second = project.dead("bill")
    assert (first["state"], first["key"], first["supersededBy"]) == ("superseded", "w/bill/7", second["id"])
    assert "--again" in project.guida("dead-letter", "retry", "bill", first["id"], code=2).stderr
    assert project.run("retry.py", f"def main(g):\n    return g.queue.retry({first['id']})") is False
    assert 'guida_queue_items{queue="bill",state="superseded"} 2.0' in project.guida("metrics").stdout
    counts = project.counts("bill")
    assert (counts.pending, counts.done, counts.dead, counts.superseded) == (0, 1, 0, 2)
    assert problems(project) == []

    assert project.json("dead-letter", "purge", "bill", "--superseded", "--yes") == {"purged": 2}
    queues.clear(project.workspace, queues.clearable(project.workspace, "bill", ["done"]))
    shown = [(run["id"], run["status"], run["counts"]) for run in project.json("ledger", "runs")[::-1]]
    assert shown == [
        (runs[0], "failed", {"dead": 1}),
        (runs[1], "failed", {"dead": 1}),
        (runs[2], "completed", {"completed": 1}),
    ]
    item = project.json("ledger", "show", "w", "7")
    assert (item["attempts"], item["lastError"]) == (1, None)
    assert [(one["runId"], one["lastError"]) for one in item["earlierRuns"]] == [
        (run, "declined") for run in runs[:2]
    ]


def test_a_key_with_no_workflow_is_superseded_too(project):
    project.pool("die.py", "def main(g):\n    g.queue.abort(None, 'no', retry=False)")
    with connect(project.root) as ws:
        ws.enqueue("q", [{"n": 1}, {"n": 2}], key="n")
        ws.drain("q")
        ws.enqueue("q", [{"n": 1}], key="n", again=True)
        assert [(one.key, one.state) for one in ws.dead_letters("q")] == [("1", "superseded"), ("2", "dead")]
        assert (ws.retry("q"), ws.status("q").pending) == (1, 2)


@both_stores_long
def test_a_retry_beside_an_enqueue_leaves_one_item_for_each_key(project):
    keys = [str(n) for n in range(12)]
    night(project, keys)
    while work_one(project, "bill", "declined"):
        pass
    chosen = every_dead_letter(project, "bill")
    night(project, keys[:2])

    def add(key):
        fields = Fields("w", run, "bill")
        entries, options = (
            [enqueueing.enveloped("1", fields, key, "")],
            enqueue.Options(again=True, workflow=fields),
        )
        project.workspace.db.transact(lambda tx: enqueue.add(tx, "bill", entries, options))

    run = ledger.runs(project.workspace, "w", None, 1)[0].id
    with ThreadPoolExecutor(2) as threads:
        adding = threads.submit(lambda: list(map(add, keys)))
        for id in chosen:
            project.workspace.db.transact(partial(enqueue.revive, ids=[id]))
        adding.result()
    assert sorted(one.key for one in queues.peek(project.workspace, "bill", WAITING, None)) == sorted(
        f"w/bill/{key}" for key in keys
    )


def test_an_item_that_died_at_a_later_stage_goes_through_it_once_on_the_next_night(project):
    first = night(project, ["7"])
    work_one(project, "bill", hand_on=["ship"], again=False)
    work_one(project, "ship", "no courier")
    second = night(project, ["7"])
    assert dead_letters.retry(project.workspace, every_dead_letter(project, "ship")).retried == 0
    work_one(project, "bill", hand_on=["ship"], again=False)
    assert work_one(project, "ship") == (second, "7")
    assert (account(project, first), account(project, second)) == ({"7": "dead"}, {"7": "completed"})


def test_a_script_sets_the_state_in_its_own_run_though_a_later_one_has_begun(project):
    project.pool(
        "ship.py", "def main(g):\n    g.worker.workflow.fail('lost')\n    g.queue.commit()", queue="ship"
    )
    first = night(project, ["7"])
    work_one(project, "bill", hand_on=["ship"])
    second = night(project, ["7"])
    project.drain("ship")
    assert (account(project, first), account(project, second)) == ({"7": "failed"}, {"7": "pending"})


@both_stores
def test_reconcile_sees_an_item_that_is_completed_at_only_one_of_its_stages(project):
    run = night(project, ["7"])
    work_one(project, "bill", hand_on=["mail", "ship"])
    work_one(project, "ship")
    assert problems(project) == ["completed in the ledger, but waiting at another stage"]
    work_one(project, "mail", "bounced")
    assert problems(project, run=run) == ["completed in the ledger, but a dead letter at another stage"]
    dead_letters.retry(project.workspace, every_dead_letter(project, "mail"))
    work_one(project, "mail")
    assert problems(project, workflow="w") == []


class Model:
    """Each run's account as plain dicts, beside the queue items that the runs have."""

    def __init__(self):
        self.runs, self.latest, self.items, self.superseded = {}, {}, {}, 0

    def enqueue(self, run, stage, key):
        """Returns whether the item was added."""
        twin = self.items.get((stage, key))
        if twin and twin[1] == "waiting":
            return False
        replaced = {(stage, key)}
        if (last := self.latest.get(key)) and self.items.get((last, key), (run,))[0] != run:
            replaced.add((last, key))
        for place in replaced:
            if self.items.get(place, "  ")[1] == "dead":
                del self.items[place]
                self.superseded += 1
        self.items[stage, key], self.latest[key] = (run, "waiting"), stage
        self.runs.setdefault(run, {})[key] = "pending"
        return True

    def move(self, stage, source, target, state, key=None):
        for (at, its_key), (run, now) in list(self.items.items()):
            if (at, now) == (stage, source) and key in (None, its_key):
                self.items[at, its_key] = (run, target)
                if state:
                    self.runs[run][its_key] = state


def status_of(states):
    if states & {"pending", "retry_ready"}:
        return "running"
    return "failed" if "dead" in states else "cancelled" if states == {"cancelled"} else "completed"


@both_stores
def test_every_run_matches_a_simple_model_over_many_nights(project):
    dice, model, here = random.Random(1), Model(), project.workspace
    for stage in STAGES:
        project.workspace.db.transact(partial(queues.queues.declare, queue=stage))
    for _ in range(30):
        keys = dice.sample("abcde", 3)
        run = night(project, keys)
        assert any([model.enqueue(run, "bill", key) for key in keys]) == bool(run)  # noqa: C419
        for _ in range(dice.randrange(12)):
            stage, error = dice.choice(STAGES), dice.choice(["no", None, None])
            act = dice.choices(["work", "retry", "purge", "clear"], [14, 3, 1, 1])[0]
            onward = stage == "bill" and not error
            if act == "work" and (worked := work_one(project, stage, error, ["ship"] * onward)):
                assert model.items[stage, worked[1]] == (worked[0], "waiting")
                model.move(
                    stage, "waiting", *(("dead", "dead") if error else ("done", "completed")), worked[1]
                )
                if onward:
                    model.enqueue(worked[0], "ship", worked[1])
            elif act == "retry":
                dead_letters.retry(here, every_dead_letter(project, stage))
                model.move(stage, "dead", "waiting", "retry_ready")
            elif act == "purge":
                queues.remove(here, every_dead_letter(project, stage), ["dead"])
                model.move(stage, "dead", "gone", None)
            elif act == "clear":
                queues.clear(here, queues.clearable(here, stage, [*WAITING, "done"]))
                model.move(stage, "waiting", "gone", "cancelled")
        runs = {run.id: (run.status, run.counts) for run in ledger.runs(here, "w", None, 99)}
        assert runs == {
            id: (status_of(set(one.values())), Counter(one.values())) for id, one in model.runs.items()
        }
        assert sum(project.counts(stage).superseded for stage in STAGES) == model.superseded
        assert all("another stage" in problem for problem in problems(project))
    assert {run: account(project, run) for run in model.runs} == model.runs
    assert model.superseded > 5


def test_a_cause_takes_only_its_own_dead_letters(project):
    night(project, ["1", "2", "3"])
    for error in ("not found", "price not found", "Not found"):
        work_one(project, "bill", error)
    assert project.json("dead-letter", "retry", "bill", "--cause", "not found") == {"retried": 1}
    assert project.json("dead-letter", "purge", "bill", "--cause", "Not found", "--yes") == {"purged": 1}
    project.guida("dead-letter", "purge", "bill", "--match", "", "--yes", code=2)
    assert [one["lastError"] for one in project.dead("bill")] == ["price not found"]
