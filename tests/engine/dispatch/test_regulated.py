"""The regulator, profiles and forecasts against a real server."""

import json
import re

import pytest

from tests.engine.dispatch.target import every_path
from tests.harness import both_stores_long, until


def decision(charge, rule):
    return until(
        lambda: next((one for one in charge.decisions() if one.rule == rule), None), f"the rule {rule}"
    )


def test_it_slows_down_for_waiting_children_and_names_the_bottleneck(project, charge, target):
    target.takes(0.1)
    charge.declare(100_000, instances=2, template="agile", block=4, pause="40ms", tick="500ms")
    charge.start()
    assert re.fullmatch(r"\d+ children waiting on pay: 100% to \d\d?%", decision(charge, "waiting").reason)
    shown = project.guida("dispatch", "monitor", "charge").stdout
    assert "children waiting on pay" in shown and "┌" in shown
    until(lambda: "Only more instances would help" in charge.do("monitor")["bottleneck"])


def test_it_passes_100_percent_only_against_a_declared_server(charge, target):
    target.takes(0.01)
    charge.declare(60, block=2, pause="50ms")
    assert charge.run()["percent"] == 100
    charge.declare(100_000, instances=8, block=2, pause="100ms")
    charge.start()
    until(lambda: charge.status.percent > 200)


def test_quick_errors_from_a_server_that_was_slow_lower_the_pace(charge, target):
    target.takes(0.05)
    charge.declare(100_000, instances=8, block=2, pause="50ms", rules="auto")
    charge.start()
    until(lambda: charge.status.succeeded > 10)
    target.answer = lambda path: 200 if path == "/" else (503, "0.1")
    slowed = decision(charge, "refusals")
    until(lambda: charge.status.percent < slowed.percent)
    since = [one for one in charge.decisions() if one.at >= slowed.at]
    assert "no-waiting" not in {one.rule for one in since}


@both_stores_long
def test_an_outage_pauses_it_and_it_resumes_by_itself(charge, target):
    charge.declare(60, block=2, pause="30ms")
    serve = target.answer
    target.answer = lambda path: (path == "/9" and target.close()) or serve(path)
    process = charge.start()
    assert f"127.0.0.1:{target.port}" in charge.reaches(state="paused").reason
    target.open()
    process.wait()
    status = charge.status
    assert (status.state, status.failed) == ("completed", 0)
    assert len(target.paths()) == len(set(target.paths())) == status.succeeded == 60 - status.unknown
    assert [one.rule for one in charge.decisions()][:2] == ["transport", "recovery"]


def test_a_silent_target_that_the_records_name_is_probed_one_child_at_a_time(project, charge, target):
    target.close()
    charge.declare(0, block=5, pause="100ms")
    project.write("records.json", json.dumps([{"n": n, "host": "127.0.0.1"} for n in range(300)]))
    process = charge.start()
    assert "transport errors" in decision(charge, "transport").reason
    launched = charge.status.launched
    until(lambda: charge.status.launched > launched)
    target.open()
    decision(charge, "recovery")
    charge.do("faster", "--to", 1000)
    assert process.wait() == 1
    charge.do("redo")
    assert target.paths() == every_path(300)


@both_stores_long
@pytest.mark.long
def test_a_large_dispatch_leaves_a_profile_that_the_next_starts_from(project, charge, target):
    def profile(*arguments):
        return project.json("dispatch", "profile", arguments[0], "charge", *arguments[1:])

    target.takes(0.02)
    settings = {"instances": 4, "template": "agile", "block": 2, "pause": "200ms"}
    charge.declare(150, **settings)
    assert charge.do("preview")["light"] == "amber"
    charge.run()
    learned = profile("show")
    assert learned["origin"] == "learned" and learned["block"] / learned["pause"] > 15
    forecast = charge.do("preview")
    assert (forecast["light"], forecast["total"], forecast["servers"][0]["server"]) == ("green", 150, "pay")
    charge.declare(5, **settings)
    assert charge.run()["percent"] > 150
    assert profile("show") == learned

    profile("pin", "--block", 500, "--pause", "100ms")
    assert charge.do("preview", "--total", 1000, "--rules", "manual")["light"] == "red"
    charge.declare(150, **settings)
    assert charge.run()["block"] == 500
    assert profile("unpin")["learned"] == learned["learned"]

    charge.declare(1, **settings | {"block": 3})
    assert profile("show")["origin"] == "configured"
    charge.run()
    charge.declare(1, **settings)
    assert profile("show")["learned"] is None
    profile("pin")
    assert profile("delete", "--yes")["pinned"] is None
