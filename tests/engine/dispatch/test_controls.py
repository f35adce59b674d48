"""Steering a dispatch from another process, and what survives a kill."""

import random
import signal
import time

import pytest

from guida_cli.operations.dispatch import dispatch_control
from tests.engine.dispatch.conftest import CHARGE
from tests.engine.dispatch.target import every_path
from tests.harness import both_stores_long, until

MARKED = """
async def main(g):
    with open("starts", "a") as starts:
        print(g.input["n"], file=starts)
    await g.http.post(f"URL/{g.input['n']}")
"""


def one_call_in_flight(charge, target, code=CHARGE, **fields):
    """Of a first block of five, four wait for the server's only instance."""
    release = target.holds()
    charge.declare(12, code, instances=1, block=5, max_running=5, rules="manual", **fields)
    process = charge.start()
    until(lambda: target.busy == 1)
    charge.reaches(running=5)
    return process, release


@both_stores_long
@pytest.mark.parametrize(("hold", "lift"), [("pause", "resume"), ("suspend-all", "resume-all")])
def test_a_hold_keeps_back_even_children_that_wait_for_their_first_request(
    project, charge, target, hold, lift
):
    process, release = one_call_in_flight(charge, target)
    name = ["charge"] if hold == "pause" else []
    project.guida("dispatch", hold, *name)
    release.set()
    charge.reaches(succeeded=1)
    held = charge.do("status")
    assert (held["launched"], held["running"], len(target.calls)) == (5, 4, 1)
    assert held["state"] == ("paused" if name else "suspended")
    project.guida("dispatch", lift, *name)
    assert process.wait() == 0
    assert target.paths() == every_path(12)


@both_stores_long
def test_a_stopped_dispatch_keeps_its_remainder_until_it_is_resumed(project, charge, target):
    process, release = one_call_in_flight(charge, target)
    id = charge.status.id
    assert id in project.guida("dispatch", "start", "charge", code=2).stderr
    charge.do("stop")
    charge.reaches(running=1)
    release.set()
    assert process.wait() == 3
    assert (charge.status.state, charge.status.launched, len(target.calls)) == ("stopped", 1, 1)
    assert f"guida dispatch resume {id}" in project.guida("dispatch", "start", "charge", code=2).stderr
    assert project.json("dispatch", "status")["dispatchers"] == [
        {"name": "charge", "state": "busy", "dispatchId": id, "unresolved": 0}
    ]
    assert charge.do("resume")["succeeded"] == 12
    assert target.paths() == every_path(12)


def test_a_held_back_child_that_has_written_is_not_run_again(charge, target):
    code = CHARGE.replace("    answer =", '    g.store.put("out", g.input["n"], 1)\n    answer =')
    process, release = one_call_in_flight(charge, target, code)
    charge.do("stop")
    charge.reaches(failed=4)
    release.set()
    process.wait()
    assert charge.do("resume", code=1)["succeeded"] == 8


def test_discard_asks_first_and_frees_the_dispatcher(project, charge, target):
    charge.declare(30, pause="1h")
    process = charge.start()
    charge.reaches(succeeded=10)
    assert "stop it first" in project.guida("dispatch", "discard", "charge", "--yes", code=2).stderr
    process.send_signal(signal.SIGINT)
    assert (process.wait(), charge.status.state) == (130, "stopped")
    assert "20 records" in project.guida("dispatch", "discard", "charge", code=2).stderr
    assert charge.do("discard", "--yes")["state"] == "discarded"
    assert "cannot be resumed" in project.guida("dispatch", "resume", "charge", code=2).stderr
    charge.declare(1)
    assert charge.run()["succeeded"] == 1


def test_a_pause_that_times_out_stops_the_dispatch(charge):
    charge.declare(30, pause="1h", pause_timeout="300ms")
    process = charge.start()
    charge.reaches(succeeded=10)
    charge.do("pause")
    assert process.wait() == 3
    assert charge.status.state == "stopped" and "pause timed out" in charge.status.reason


def test_extend_puts_the_timeout_off(project, charge):
    charge.declare(30, pause="1h", pause_timeout="1s")
    charge.start()
    charge.reaches(succeeded=10)
    ends = dispatch_control.pause(project.workspace, "charge").pause_ends_at
    dispatch_control.extend(project.workspace, "charge", 3600)
    later = charge.do("extend", "--by", "1h")["pauseEndsAt"]
    time.sleep(1)
    assert later > ends
    assert charge.status.state == "paused"


def test_the_pace_can_be_set_by_hand_and_the_regulator_keeps_under_a_slower_one(project, charge):
    charge.declare(100_000, block=1, pause="50ms")
    charge.start()
    charge.reaches(state="running")
    assert charge.do("slower")["percent"] == 80
    ticks = len(charge.do("monitor")["ticks"])
    until(lambda: len(charge.do("monitor")["ticks"]) > ticks + 2)
    assert charge.status.percent == 80
    assert "not slower" in project.guida("dispatch", "slower", "charge", "--to", "90", code=2).stderr
    assert charge.do("faster", "--to", "150")["percent"] == 150
    assert [one.reason for one in charge.decisions()] == [
        "slower by the operator: 100% to 80%",
        "faster by the operator: 80% to 150%",
    ]


def test_the_brake_holds_across_restarts(project, charge, target):
    charge.declare(20, pause="1h")
    process = charge.start()
    charge.reaches(succeeded=10)
    project.guida("dispatch", "suspend-all")
    process.kill()
    process.wait()
    assert project.json("dispatch", "status")["dispatchers"][0]["state"] == "suspended"
    resumed = project.start("dispatch", "resume", "charge")
    charge.reaches(state="suspended")
    assert "resume-all" in project.guida("dispatch", "start", "charge", code=2).stderr
    assert len(target.calls) == 10
    project.guida("dispatch", "resume-all")
    assert resumed.wait() == 0
    assert target.paths() == every_path(20)


@both_stores_long
def test_up_takes_over_from_a_process_that_dies_and_its_children_are_unknown(project, charge, target):
    release = target.holds()
    charge.declare(20, block=4, max_running=4)
    process = charge.start()
    until(lambda: target.busy == 4)
    project.start("up")
    process.kill()
    charge.reaches(unknown=4)
    release.set()
    assert charge.reaches(state="completed").succeeded == 16
    assert until(lambda: len(target.calls) == 20) and target.paths() == every_path(20)


@both_stores_long
def test_no_child_starts_twice_whenever_its_process_is_killed(project, charge, target):
    chance = random.Random(5)
    target.takes(0.01)
    charge.declare(600, MARKED, instances=4, block=5, rules="manual")
    process = charge.start()
    for how in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        enough = charge.status.launched + chance.randint(1, 40)
        until(lambda: charge.status.launched >= enough)  # noqa: B023
        process.send_signal(how)
        process.wait()
        process = project.start("dispatch", "resume", "charge")
    process.wait()
    status, starts = charge.status, (project.root / "starts").read_text().split()
    assert (status.state, status.succeeded + status.unknown) == ("completed", 600)
    assert len(starts) == len(set(starts))
    unknown = {f"/{one['data']['n']}" for one in charge.do("failures", "--limit", 600)}
    assert unknown | set(target.paths()) == set(every_path(600))


def test_a_kill_while_the_list_is_read_frees_the_dispatcher(project, charge):
    project.write("slow.py", "import time\ndef main(g):\n    time.sleep(100)")
    charge.declare(0, source=None, producer="slow.py")
    process = charge.start()
    assert charge.status.state == "loading"
    process.kill()
    process.wait()
    charge.declare(1)
    assert charge.run()["succeeded"] == 1
