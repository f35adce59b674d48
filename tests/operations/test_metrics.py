from prometheus_client.parser import text_string_to_metric_families

from tests.harness import both_stores_long, until


@both_stores_long
def test_metrics_give_depths_rates_ages_and_schedule_health(project):
    odd = 'a "b" \\c'
    project.pool("odd.js", "g.input % 2 ? g.queue.abort() : g.queue.commit()", maxRetries=0, concurrency=2)
    project.write(
        "schedules.toml", '[tasks.good]\ncommand = ["true"]\nevery = "1h"\n[tasks.bad]\ncommand = ["false"]'
    )
    project.guida("schedule", "run", "good")
    project.guida("schedule", "run", "bad", code=1)
    project.enqueue(range(5))
    project.enqueue([1], queue=odd)
    project.start("workers", "start")
    until(lambda: project.status()["throughput"] and project.counts().done == 3)

    families = text_string_to_metric_families(project.guida("metrics").stdout)
    found = {
        (s.name.removeprefix("guida_"), *s.labels.values()): s.value for f in families for s in f.samples
    }

    assert [found["queue_items", "q", state] for state in ("eligible", "done", "dead")] == [0, 3, 2]
    assert found["queue_unknown", "q"] == 0
    assert found["queue_wait_seconds", odd] > 0 == found["queue_wait_seconds", "q"]
    assert found["pool_items_per_second", "q"] > 0 and found["pool_attempts_total", "dead", "q"] == 2
    assert [value for key, value in found.items() if key[0] == "pool_workers"] == [0, 2]
    assert (found["schedule_health", "ok", "good"], found["schedule_health", "failing", "bad"]) == (1, 1)
    assert found["schedule_last_success_timestamp_seconds", "good"] > 1e9
