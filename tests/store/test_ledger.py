"""The workflow ledger, and how queue items move it."""

from tests.harness import both_stores, both_stores_long

HAND_ON = """
    const { itemKey, payload } = g.worker.workflow.getContext();
    if (payload.how === "skip") g.workflow.items.setState(g.worker.workflow.getItem().id, { state: "skipped" });
    if (payload.how === "on") {
      const { item } = g.workflow.items.enqueue({ queueName: "second", payload: { from: itemKey } });
      g.workflow.items.attachArtifact(item.id, { kind: "file", ref: `${itemKey}.pdf` });
      g.workflow.items.enqueue({ queueName: "second", item: { itemKey: "shared", stage: "extra" } });
    }
    payload.how === "die" ? g.queue.abort(null, "broken") : g.queue.commit();
"""


def start(project, *ways):
    records = [{"id": f"k{n}", "how": how} for n, how in enumerate(ways)]
    return project.enqueue(records, "--workflow", "w", "--key", "id")["runId"]


def states(project):
    return {item["itemKey"]: (item["stage"], item["state"]) for item in project.json("ledger", "items")}


def events(project, key):
    return [event["eventType"] for event in project.json("ledger", "show", "w", key)["events"]]


@both_stores_long
def test_verdicts_move_the_ledger_unless_the_script_set_the_state_or_handed_the_item_on(project):
    project.write("first.js", HAND_ON)
    project.write("second.js", "g.queue.commit()")
    project.pools(
        {"queue": "q", "script": "first.js", "maxRetries": 1}, {"queue": "second", "script": "second.js"}
    )
    run_id = start(project, "plain", "skip", "on", "on", "die")
    [first] = project.json("queue", "peek", "q", "--limit", "1")
    assert list(first["data"]) == ["workflowName", "runId", "itemId", "itemKey", "payload"]

    [run] = project.drain("q", code=1)["ledgerRuns"]
    assert (run["id"], run["status"]) == (run_id, "running")
    assert states(project) == {
        "k0": ("q", "completed"),
        "k1": ("q", "skipped"),
        "k2": ("second", "pending"),
        "k3": ("second", "pending"),
        "k4": ("q", "dead"),
        "shared": ("extra", "pending"),
    }

    report = project.guida("workers", "start", "--drain").stdout
    assert "second: 3 done" in report and "4 completed, 1 dead, 1 skipped" in report and "failed" in report
    assert events(project, "k4") == ["enqueued", "checked_out", "aborted", "checked_out", "dead_lettered"]
    assert project.json("ledger", "show", "w", "k2")["artifacts"][0]["ref"] == "k2.pdf"
    assert (
        project.json("tasks", "list", "--correlation", run_id, "--status", "failed")[0]["error"] == "broken"
    )

    project.guida("dead-letter", "retry", "q", "--all")
    assert states(project)["k4"] == ("q", "retry_ready")
    assert project.json("ledger", "runs")[0]["status"] == "running"
    assert project.json("ledger", "reconcile")["differences"] == []


@both_stores
def test_again_reopens_a_finished_item_in_a_new_run(project):
    project.pool("commit.js", "g.queue.commit()")
    start(project, "a")
    project.drain()
    again = project.enqueue([{"id": "k0"}], "--workflow", "w", "--key", "id")
    assert again == {"added": 0, "skipped": 1, "differing": ["k0"]}
    run_id = project.enqueue([{"id": "k0"}], "--workflow", "w", "--key", "id", "--again")["runId"]
    [item] = project.json("ledger", "items")
    assert (item["state"], item["runId"]) == ("pending", run_id)
    project.guida("queue", "clear", "q", "--yes")
    assert states(project) == {"k0": ("q", "cancelled")}


@both_stores
def test_a_hold_on_a_run_keeps_its_items_back(project):
    project.pool("commit.js", "g.queue.commit()")
    run_id = start(project, "a", "b")
    project.enqueue(["no part of it"])
    assert project.json("ledger", "hold", run_id, "--reason", "audit") == {"held": 2}
    summary = project.drain(code=3)
    assert (summary["done"], summary["held"], summary["ledgerRuns"][0]["holdReason"]) == (1, 2, "audit")
    project.guida("ledger", "release", run_id)
    assert project.drain()["ledgerRuns"][0]["status"] == "completed"


@both_stores
def test_an_item_without_an_envelope_is_dead_lettered_unrun(project):
    project.pool("run.js", "g.store.put('out', 'ran', 1); g.queue.commit()", requiresWorkflowEnvelope=True)
    project.enqueue([{"workflowName": "w", "itemKey": "k"}])
    project.drain(code=1)
    assert project.dead()[0]["lastError"].endswith("lacks runId, itemId")
    assert project.results() == {}


@both_stores
def test_scripts_keep_a_ledger_by_hand(project):
    seen = project.run(
        "ledger.py",
        """
        def main(g):
            runs, items = g.workflow.runs, g.workflow.items
            run = runs.start("w", source="test", metadata={"by": "me"})
            item = items.upsert(workflow_name="w", item_key=7, run_id=run.id, stage="a", metadata=[1])
            items.upsert(workflow_name="w", item_key="7", priority=3)
            noted = [items.append_event(item.id, event_type="paid", idempotency_key="once") for _ in range(2)]
            other = {"workflow_name": "w", "itemKey": 8, "run_id": run.id, "max_attempts": 2}
            items.enqueue(queue_name="q", item=other)
            failed = items.fail(item.id, "no stock")
            return [
                noted, (failed.stage, failed.priority, failed.metadata, failed.last_error),
                [i.item_key for i in items.query(run_id=run.id, state="pending")], g.queue.peek("q").max_retries,
                [e.event_type for e in items.get_events(item.id)], items.get("w", "none"),
                runs.cancel(run.id).counts, [r.status for r in runs.list(workflow_name="w")],
            ]
        """,
    )
    assert seen == [
        [True, False],
        ["a", 3, [1], "no stock"],
        ["8"],
        1,
        ["upserted", "upserted", "paid", "failed"],
        None,
        {"cancelled": 1, "failed": 1},
        ["cancelled"],
    ]


@both_stores
def test_reconcile_lists_each_difference_and_fixes_those_with_one_safe_repair(project):
    project.pool(
        "odd.js",
        """
        const { how } = g.input.payload;
        if (how === "retry" && !g.workspace.getEntry("mended")) g.worker.workflow.retry("later");
        if (how === "complete") g.worker.workflow.complete();
        how === "complete" ? g.queue.abort(null, "no", { retry: false }) : g.queue.commit();
        """,
    )
    start(project, "retry", "complete", "plain")
    assert project.drain(code=1)["ledgerDifferences"] == 2
    project.run("stray.js", "g.workflow.items.upsert({ workflowName: 'w', itemKey: 'never queued' })")

    found = project.json("ledger", "reconcile", code=1)["differences"]
    assert [(d["itemKey"], d["repair"]) for d in found] == [
        ("k0", "queue again"),
        ("k1", None),
        ("never queued", None),
    ]
    fixed = project.json("ledger", "reconcile", "--fix", code=1)
    assert (fixed["fixed"], fixed["remaining"], project.counts().eligible) == (1, 2, 1)
    assert (
        "no item of a workflow" in project.guida("ledger", "reconcile", "--workflow", "typo", code=2).stderr
    )
