"""The regulator over a simulated server, on a simulated clock."""

import heapq
from collections import deque
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from guida_cli.config.dispatch import DispatcherConfig, ServerConfig
from guida_cli.rules.dispatch import profiles
from guida_cli.rules.dispatch.profiles import Learned, PaceProfile
from guida_cli.rules.dispatch.regulator import (
    TEMPLATES,
    Observation,
    ServerLoad,
    Setting,
    Wait,
    bottleneck,
    decide,
)

TICK, STEP, INSTANCES = 5, 0.005, 8
SERVERS = {"pay": ServerConfig(instances=INSTANCES)}
BALANCED = Setting(100, 10, TEMPLATES["balanced"])


def simulate(config, total, latency, profile=PaceProfile()):  # noqa: B008
    """`latency` gives the server's at each time. Returns the seconds taken, each tick's percent, and the profile."""
    start = profiles.starting_pace(config, profile, SERVERS)
    setting = Setting(start.percent, start.base_rate, TEMPLATES[config.template])
    room = profiles.allowance(config, INSTANCES)
    step, block_at, waiting, calls, ended, queue, percents = 0, 0.0, 0, [], [], deque([0]), []
    while total or waiting or calls:
        now = step * STEP
        while calls and calls[0][0] <= now + 1e-9:
            ended.append(heapq.heappop(calls)[1])
        if now >= block_at and waiting < 10:
            block = min(start.block, total)
            total, waiting = total - block, waiting + block
            block_at = max(block_at, now - STEP) + start.block / (setting.base_rate * setting.percent / 100)
        while waiting and len(calls) < room:
            waiting -= 1
            heapq.heappush(calls, (now + latency(now), latency(now)))
        queue.append(waiting)
        step += 1
        if not step % round(TICK / STEP):
            load = ServerLoad("pay", INSTANCES, room, sum(ended) / len(ended))
            waits = (Wait("pay", max(queue), min(queue), 0),) if max(queue) else ()
            seen = Observation(TICK, len(ended), answers=len(ended), loads=(load,), waits=waits)
            setting = structs.replace(setting, percent=(decide(setting, seen) or setting).percent)
            percents.append(setting.percent)
            ended, queue = [], deque([waiting])
    block_rate = profiles.learned_block_rate(
        config, [start.base_rate * percent / 100 for percent in percents], load
    )
    learned = Learned(
        block_rate, profiles.configured(config), load.seconds_per_child, {"pay": load.seconds_per_child}
    )
    return step * STEP, percents, PaceProfile(learned)


def dispatcher(template):
    return DispatcherConfig(child="child.py", template=template)


def test_agile_comes_near_the_ideal_and_nearer_from_its_profile():
    first, _, profile = simulate(dispatcher("agile"), 2000, lambda _: 0.2)
    second, percents, _ = simulate(dispatcher("agile"), 2000, lambda _: 0.2, profile)
    assert first <= 50 * 1.2
    assert second <= 50 * 1.05
    assert len(set(percents)) == 1


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("factor", [2, 5])
@pytest.mark.parametrize("moment", [60, 62, 64.5])
def test_the_pace_follows_a_server_that_slows_within_three_ticks_and_stays(template, factor, moment):
    _, percents, _ = simulate(dispatcher(template), 3000, lambda now: 0.2 * (1 if now < moment else factor))
    fitting = 100 * TEMPLATES[template].allowance(INSTANCES) / (0.2 * factor) / 10
    assert all(0.88 * fitting <= percent <= 1.04 * fitting for percent in percents[14:-1])
    moves = [after - before for before, after in pairwise(percents[11:-1]) if after != before]
    assert len(moves) <= 3


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("latency", [0.05, 0.2, 2])
def test_a_forecast_from_a_profile_is_within_a_fifth(template, latency):
    config = dispatcher(template)
    _, _, profile = simulate(config, 200, lambda _: latency)
    seconds, _, _ = simulate(config, 2000, lambda _: latency, profile)
    assert profiles.forecast(config, profile, SERVERS, 2000).seconds == pytest.approx(seconds, rel=0.2)


def test_a_decision_names_its_rule_and_numbers():
    seen = Observation(5, 36, answers=36, waits=(Wait("payments", 8, 5, 1.0),))
    assert decide(BALANCED, seen).reason == "8 children waiting on payments: 100% to 71%"


def test_transport_errors_pause_and_an_answer_resumes():
    down = Observation(5, failed=4, transport_failures=4, troubled_host="pay.test")
    assert decide(BALANCED, down).paused
    paused = structs.replace(BALANCED, paused=True)
    assert decide(paused, down) is None
    assert decide(paused, Observation(5, 1, answers=1)).rule == "recovery"


def test_the_bottleneck_tells_a_full_server_from_a_template_and_from_the_pace():
    def named(room, rate):
        return bottleneck(Observation(5, loads=(ServerLoad("pay", 8, room, 0.2),)), rate, 100)

    assert "Only more instances would help" in named(8, 39)
    assert "6 of 8 instances" in named(6, 29)
    assert named(8, 10).startswith("the pace")


counts = st.integers(0, 500)
observations = st.builds(
    Observation,
    seconds=st.floats(0.1, 10),
    succeeded=counts,
    failed=counts,
    answers=counts,
    refusals=st.just(0) | counts,
    transport_failures=st.just(0) | counts,
    loads=st.just(())
    | st.tuples(st.builds(ServerLoad, st.just("pay"), st.just(8), st.floats(1, 8), st.floats(0, 9))),
    waits=st.just(()) | st.tuples(st.builds(Wait, st.just("pay"), counts, counts, st.floats(0, 9))),
)


@given(observations, st.integers(1, 1000), st.sampled_from(list(TEMPLATES.values())))
def test_only_successes_raise_the_pace_and_past_100_only_against_a_server(seen, percent, tuning):
    decision = decide(Setting(percent, 10, tuning), seen)
    assert decision is None or decision.percent >= 1
    if decision and decision.percent > percent:
        assert seen.succeeded > seen.failed and not seen.refusals and not seen.transport_failures
        assert seen.loads or decision.percent <= 100
