"""Imports and exports, through the command."""

import csv
import json
import resource
import subprocess
from functools import partial

import pytest

from guida_cli.store.work import imports
from tests.harness import GUIDA, both_stores_long, until

COMMIT = (
    "async def main(g):\n  g.store.put('out', g.worker.get_context().item.id, g.input)\n  g.queue.commit()"
)


def numbered(project, count, *more):
    return project.write("many.jsonl", "".join(f'{{"n": {n}}}\n' for n in range(count)) + "".join(more))


@both_stores_long
def test_a_spreadsheets_csv_comes_back_out_as_it_went_in(project):
    (project.root / "in.CSV").write_bytes(
        "Orders\r\n\r\nZip;Note\r\n01067;=größe\r\nNO;-5\r\n".encode("utf-16")
    )
    project.pool("copy.js", "g.store.put('out', g.input.Zip, g.input); g.queue.commit()")
    assert project.json("enqueue", "q", "--file", "in.CSV", "--key", "zip") == {"added": 2, "skipped": 0}
    project.drain()
    rows = [json.loads(line) for line in project.guida("store", "export", "out").stdout.splitlines()]
    assert [list(row) for row in rows] == [["key", "data", "createdAt", "updatedAt", "seenAt"]] * 2
    assert [row["data"] for row in rows] == [{"Zip": "01067", "Note": "=größe"}, {"Zip": "NO", "Note": "-5"}]
    project.guida("store", "export", "out", "-o", "out.csv")
    with (project.root / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["Note"] for row in csv.DictReader(file)] == ["'=größe", "-5"]
    assert project.json("store", "get", "out", "NO")["data"]["Note"] == "-5"
    assert [row["key"] for row in project.json("store", "search", "out", "GRÖ")] == ["01067"]
    assert project.json("store", "list") == [{"collection": "out", "count": 2}]


@pytest.mark.parametrize("count", [3, 25_000], ids=["small", "staged"])
@pytest.mark.parametrize(("bad", "message"), [("{oops", "not"), ('{"m": 1}', 'there is no field "n"')])
def test_a_bad_record_names_its_line_and_nothing_is_enqueued(project, count, bad, message):
    numbered(project, count, bad)
    said = project.guida("enqueue", "q", "--file", "many.jsonl", "--key", "n", code=2).stderr
    assert f"many.jsonl, line {count + 1}" in said and message in said
    with project.reading() as tx:
        assert [tx.value(f"SELECT COUNT(*) FROM {table}") for table in ("items", "import_chunks")] == [0, 0]


def test_a_table_with_no_header_loses_no_row_in_silence(project):
    project.write("people.csv", "Jo,Ely\nAl,Rye\n")
    assert "'Jo', 'Ely'. If it is a record" in project.guida("enqueue", "a", "--file", "people.csv").stderr
    assert project.json("enqueue", "b", "--file", "people.csv", "--columns", "name,town")["added"] == 2
    project.write("note.py", "def main(g): g.store.put('out', str(g.input), g.input)")
    batch = '[tasks.t.batch]\nsource = "people.csv"\nconsumer = "note.py"\n'
    project.write("schedules.toml", batch)
    assert "give the setting `columns`" in project.guida("batch", "sample", "t").stderr
    project.write("schedules.toml", batch + 'columns = ["name", "town"]')
    project.guida("batch", "run", "t")
    assert [person["name"] for person in project.results().values()] == ["Jo", "Al"]


@pytest.mark.parametrize(
    ("script", "code"),
    [
        (
            "keep.js",
            'g.store.put("out", g.input.id, g.input); g.queue.enqueue("next", g.input); g.queue.abort()',
        ),
        (
            "keep.py",
            "def main(g):\n  g.store.put('out', g.input['id'], g.input)\n"
            "  g.queue.enqueue('next', g.input)\n  g.queue.abort()",
        ),
    ],
    ids=["js", "py"],
)
def test_a_long_id_keeps_its_digits_from_import_to_dead_letter_and_export(project, script, code):
    record = {"id": 9007199254740993, "more": [-9007199254740993, 2**64 + 1]}
    project.pool(script, code, maxRetries=0)
    project.enqueue([record], "--key", "id")
    project.drain(code=1)
    assert [item["data"] for item in project.dead() + project.json("queue", "peek", "next")] == [record] * 2
    exported = json.loads(project.guida("store", "export", "out").stdout)
    assert (exported["key"], exported["data"]) == ("9007199254740993", record)


def test_a_bad_argument_is_named_and_nothing_is_enqueued(project):
    assert "'example.com'" in project.guida("enqueue", "q", "1", "example.com", code=2).stderr
    assert project.counts().pending == 0


@pytest.mark.parametrize("accepted", [False, True])
@both_stores_long
@pytest.mark.long
def test_a_killed_import_leaves_all_or_none(project, accepted):
    numbered(project, 60_000)
    project.counts()
    importer = project.start("enqueue", "q", "--file", "many.jsonl")

    def kill_in_mid_work():
        nonlocal importer
        with project.workspace.db.write() as tx:
            if tx.value("SELECT 1 FROM imports WHERE accepted = ? AND waiting > 0", accepted):
                importer.kill()
                return importer.wait()
        if importer.poll() == 0:  # On a busy machine, the moment can pass between two looks.
            project.guida("queue", "clear", "q", "--yes")
            importer = project.start("enqueue", "q", "--file", "many.jsonl")
        return None

    until(kill_in_mid_work)
    total = 60_000 if accepted else 0
    assert project.counts().pending == total
    project.pool("commit.py", COMMIT)
    project.guida("workers", "pause")
    project.start("workers", "start")

    def unpacked():
        with project.reading() as tx:
            return not imports.unfinished(tx)

    until(unpacked)
    with project.reading() as tx:
        assert tx.row("SELECT COUNT(*), COUNT(DISTINCT data) FROM items") == (total, total)


@both_stores_long
def test_several_processes_work_during_an_import_and_no_item_runs_twice(project):
    project.pool("commit.py", COMMIT, concurrency=32)
    numbered(project, 12_000)
    pools = [project.start("workers", "start") for _ in range(3)]
    project.guida("enqueue", "q", "--file", "many.jsonl")
    until(lambda: project.counts().done == 12_000)
    project.guida("workers", "stop")
    assert [pool.wait() for pool in pools] == [0, 0, 0]
    with project.reading() as tx:
        assert tx.row("SELECT COUNT(*), COUNT(DISTINCT item_id) FROM tasks") == (12_000, 12_000)


def test_an_export_whose_reader_stalls_holds_no_snapshot(project):
    project.pool("commit.py", COMMIT, concurrency=32)
    project.enqueue(["x" * 200] * 3000)
    project.drain()
    with subprocess.Popen(
        [*GUIDA, "store", "export", "out"], cwd=project.root, stdout=subprocess.PIPE
    ) as export:
        export.stdout.readline()
        project.enqueue([1])
        # This empties the log only if no reader holds an old snapshot. The export reads on until its pipe is full.
        checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)"
        until(
            lambda: project.workspace.db._writer.execute(checkpoint).fetchone() == (0, 0, 0), "an empty log"
        )
        assert len(export.stdout.readlines()) == 2999


def test_an_import_that_fills_the_disk_adds_none_or_says_that_all_are_in(project):
    numbered(project, 25_000)
    outcomes = set()
    for queue, room in [("a", 500_000), ("b", 2_000_000)]:
        shrink_disk = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
        said = project.guida("enqueue", queue, "--file", "many.jsonl", code=1, preexec_fn=shrink_disk).stderr
        assert "free space" in said
        outcomes.add(("the whole file is accepted" in said, project.counts(queue).pending))
    assert outcomes == {(False, 0), (True, 25_000)}


def test_no_room_for_a_temporary_file_is_said_plainly(project):
    project.enqueue([{"text": "x" * 1000}] * 300)
    shrink_disk = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100_000, 100_000))
    assert "Make room" in project.guida("outcomes", "q", "-o", "o.csv", code=1, preexec_fn=shrink_disk).stderr
    assert not list(project.root.glob("*o.csv*"))


def test_the_header_is_named_unless_a_key_confirms_it(project):
    project.write("a.csv", "name,town\nJo,Ely\n")
    assert "columns' names" in project.guida("enqueue", "q", "--file", "a.csv").stderr
    assert "columns' names" not in project.guida("enqueue", "q", "--file", "a.csv", "--key", "name").stderr


def test_a_full_disk_is_a_clear_stop_that_loses_nothing(project):
    project.pool(
        "big.py", "async def main(g):\n  g.store.put('out', g.input, 'x' * 50_000)\n  g.queue.commit()"
    )
    project.enqueue(range(100))

    def shrink_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    [said] = project.guida("workers", "start", "--drain", code=1, preexec_fn=shrink_disk).stderr.splitlines()
    assert "free space" in said
    assert 0 < len(project.results()) == project.counts().done < 100
    project.drain()
    assert len(project.results()) == project.counts().done == 100
