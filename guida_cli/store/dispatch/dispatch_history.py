"""The regulator's measurements and decisions, and each dispatcher's profile."""

import msgspec
from msgspec import Struct

from guida_cli.rules.dispatch.profiles import PaceProfile
from guida_cli.rules.dispatch.regulator import Observation, PaceDecision, Rule
from guida_cli.rules.times import iso
from guida_cli.store.transaction import Tx, page

TICKS_KEPT = 720


class Tick(Struct, frozen=True):
    at: str
    percent: int
    """The pace during the tick."""
    seen: Observation


class LoggedDecision(Struct, frozen=True):
    at: str
    rule: Rule
    percent: int
    reason: str


def record_tick(tx: Tx, id: str, percent: int, seen: Observation) -> None:
    tx.run(
        "INSERT INTO dispatch_ticks (dispatch_id, at, percent, observation) VALUES (?, ?, ?, ?)",
        id,
        tx.now,
        percent,
        msgspec.json.encode(seen).decode(),
    )
    mine = "FROM dispatch_ticks WHERE dispatch_id = ? AND rule IS NULL"
    tx.run(f"DELETE {mine} AND id <= (SELECT id {mine} ORDER BY id DESC {page(1, TICKS_KEPT)})", id, id)


def record_decision(tx: Tx, id: str, decision: PaceDecision) -> None:
    tx.run(
        "INSERT INTO dispatch_ticks (dispatch_id, at, percent, rule, reason) VALUES (?, ?, ?, ?, ?)",
        id,
        tx.now,
        decision.percent,
        decision.rule,
        decision.reason,
    )


def ticks(tx: Tx, id: str, limit: int) -> list[Tick]:
    """Lists the latest ticks, oldest first."""
    rows = tx.rows(
        "SELECT at, percent, observation FROM dispatch_ticks WHERE dispatch_id = ? AND rule IS NULL "
        f"ORDER BY id DESC {page(limit)}",
        id,
    )
    return [Tick(iso(at), pace, msgspec.json.decode(seen, type=Observation)) for at, pace, seen in rows[::-1]]


def decisions(tx: Tx, id: str, limit: int | None) -> list[LoggedDecision]:
    """Lists the latest decisions, oldest first."""
    rows = tx.rows(
        "SELECT at, rule, percent, reason FROM dispatch_ticks WHERE dispatch_id = ? AND rule IS NOT NULL "
        f"ORDER BY id DESC {page(limit)}",
        id,
    )
    return [LoggedDecision(iso(at), rule, percent, reason) for at, rule, percent, reason in rows[::-1]]


def profile(tx: Tx, dispatcher: str) -> PaceProfile:
    text = tx.value("SELECT profile FROM dispatch_profiles WHERE dispatcher = ?", dispatcher)
    return msgspec.json.decode(text, type=PaceProfile) if text else PaceProfile()


def save_profile(tx: Tx, dispatcher: str, profile: PaceProfile) -> None:
    tx.run(
        "INSERT INTO dispatch_profiles (dispatcher, profile) VALUES (?, ?) "
        "ON CONFLICT (dispatcher) DO UPDATE SET profile = excluded.profile",
        dispatcher,
        msgspec.json.encode(profile).decode(),
    )
