"""Stores of format 2, whose processes were killed at work, open whole and go on. freeze.py.txt says what they did."""

from contextlib import closing

import pytest

from tests.harness import both_stores
from tests.store.migrations.frozen import FORMAT_2, assert_kept, contents, query, thaw
from tests.store.migrations.shop import PAGES, Shop


@both_stores
def test_an_upgrade_keeps_every_row(project):
    thaw(project, FORMAT_2)
    before = contents(project)
    for table in ("dispatch_records", "keyed_records", "batch_failures", "deliveries", "pages", "run_parts"):
        assert before[table][1], table
    assert project.workspace.db.verify() == []
    assert_kept(project, before)
    assert {key for (key,) in query(project, "SELECT key FROM sent_keys")} == {
        "Z1",
        "Z2",
        "A1",
        "A4",
        "A5",
        "B1",
        "B3",
    }


@pytest.fixture
def shop(project, store):
    thaw(project, FORMAT_2)
    for (id,) in query(project, "SELECT id FROM processes"):
        (project.workspace.private_folder("processes") / id).touch()
    with closing(Shop(store)) as shop:
        project.env |= {"SHOP": shop.url, "HOOK": f"{shop.url}/hook"}
        yield shop


@both_stores
def test_its_work_goes_on_and_nothing_is_sent_twice(project, shop):
    failures = project.json("dispatch", "failures", "charge")
    assert {one["key"]: one["state"] for one in failures} == {
        "A2": "failed",
        "A3": "unknown",
        "A6": "unknown",
    }
    [event] = project.json("find", "A1")["events"]
    assert (event["state"], event["value"]) == ("succeeded", {"receipt": "R-A1"})

    project.guida("schedule", "run", "nightly", "--resume", code=1)
    assert shop.charged == ["A7", "A8", "A2"]
    assert project.json("dispatch", "start", "charge", code=1)["skipped"] == 8

    resumed = project.json("schedule", "run", "refunds", "--resume", code=1)
    assert (resumed["succeeded"], resumed["skipped"]) == (5, 1)
    project.guida("batch", "resolve", "refunds", "--key", "B4", "--as", "failed")
    project.guida("batch", "run", "refunds", code=1)
    assert shop.charged[3:] == ["B2", "B5", "B6", "B4"]

    [crawled] = project.json("crawl", f"{shop.url}/pages/1", "--render", "http")["passes"]
    assert (crawled["number"], crawled["pages"], crawled["new"]) == (1, PAGES, PAGES)
    assert "/pages/1" not in shop.fetched and len(shop.fetched) < PAGES

    project.drain("orders")
    assert sorted(project.results("orders")) == ["1", "3"]
    project.guida("schedule", "tick", code=None)
    assert any("no address" in alert["text"] for alert in shop.alerts)
