"""`guida outcomes`, `enqueue --mend`, and rows that share a key."""

import csv

import pytest
from openpyxl import load_workbook

import guida_cli

SCRIPT = """
def main(g):
    row = g.input.get("payload", g.input)
    if row["amount"] == "refuse":
        return g.queue.reject("Too much")
    if row["amount"] == "unsure":
        g.http.post("URL")
    if row["amount"] in ("fail", "unsure"):
        raise ValueError("no")
    g.queue.commit()
    return {"status": "booked", "echo": row["amount"]}
"""
ROWS = """number,amount,note
007,1,=1+1
A-2,refuse,+49 30
A-3,fail,
007 ,1,=1+1
A-4,unsure,#N/A
"""


@pytest.fixture
def worked(project, office):
    def worked(*options):
        project.pool("a.py", SCRIPT.replace("URL", office.page("")), maxRetries=0)
        project.write("rows.csv", ROWS)
        project.guida("enqueue", "q", "--file", "rows.csv", "--key", "number", *options)
        project.drain(code=1)

    return worked


def statuses(project, name="q"):
    return [(row["number"], row["status"]) for row in project.json("outcomes", name)]


def test_the_workbook_has_each_row_in_order_with_its_text_as_text(project, worked):
    worked()
    said = project.guida("outcomes", "q", "-o", "out.xlsx").stdout
    assert "In all: 1 done, 1 rejected, 1 failed, 1 unknown, 1 skipped." in said
    header, *rows = load_workbook(project.root / "out.xlsx").active.iter_rows()
    names = ["number", "amount", "note", "status", "message", "attempts", "finishedAt", "_status", "echo"]
    assert [cell.value for cell in header] == names
    assert [[cell.value for cell in (*row[:4], row[5], *row[7:])] for row in rows] == [
        ["007", "1", "=1+1", "done", 1, "booked", "1"],
        ["A-2", "refuse", "+49 30", "rejected", 1, None, None],
        ["A-3", "fail", None, "failed", 1, None, None],
        ["007 ", "1", "=1+1", "skipped", 0, None, None],
        ["A-4", "unsure", "#N/A", "unknown", 1, None, None],
    ]
    assert (rows[0][2].data_type, rows[4][2].data_type, rows[1][4].value) == ("s", "s", "Too much")
    narrowed = project.json("outcomes", "q", "--status", "rejected,failed")
    assert [row["number"] for row in narrowed] == ["A-2", "A-3"]
    empty = project.guida("outcomes", "q", "--status", "waiting", "--format", "csv").stdout
    assert empty.split() == [",".join(names[:7])]
    with guida_cli.connect(project.root) as guida:
        assert list(guida.outcomes("q", ["rejected", "failed"])) == narrowed


@pytest.mark.parametrize("options", [(), ("--workflow", "jan")])
def test_mending_queues_only_the_rows_that_did_not_go_in(project, worked, options):
    worked(*options)
    project.guida("outcomes", "q", "-o", "out.csv")
    with (project.root / "out.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    for row in rows[1:]:
        row[1] = "5"
    # A spreadsheet has taken the zeros off a finished row's key, and its user has added a row.
    rows += [["7", *rows[1][1:]], ["A-9", "9", *[""] * 7]]
    with (project.root / "out.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    said = project.guida("enqueue", "q", "--file", "out.csv", "--key", "number", "--mend").stdout
    assert "Put 2 rejected or failed rows back in q, and added 1 row with a new key." in said
    assert "Left alone: 2 done, 1 unknown." in said
    assert project.drain(code=None)["done"] == 3
    assert [(*list(row.values())[:4], row["echo"]) for row in project.json("outcomes", "q")] == [
        ("007", "1", "=1+1", "done", "1"),
        ("A-2", "5", "+49 30", "done", "5"),
        ("A-3", "5", "", "done", "5"),
        ("007 ", "1", "=1+1", "skipped", None),
        ("A-4", "unsure", "#N/A", "unknown", None),
        ("A-9", "9", "", "done", "9"),
    ]


def test_a_row_of_the_workbook_is_as_tall_as_its_message(project):
    project.pool("a.py", "def main(g):\n    g.queue.reject('Too much. ' * g.input['times'])\n")
    project.enqueue([{"times": 1}, {"times": 18}])
    project.drain(code=None)
    project.guida("outcomes", "q", "-o", "out.xlsx")
    rows = load_workbook(project.root / "out.xlsx").active.row_dimensions
    assert (rows[2].height, rows[3].height) == (None, 45)


def test_a_batch_s_outcomes_have_its_rows_and_what_its_consumer_returned(project, office):
    project.write("a.py", SCRIPT.replace("URL", office.page("")))
    project.write("rows.csv", ROWS.replace("007 ,1,=1+1\n", ""))
    project.write(
        "schedules.toml", '[tasks.bills.batch]\nsource = "rows.csv"\nconsumer = "a.py"\nkey = "number"\n'
    )
    project.guida("batch", "run", "bills", code=1)
    assert [(row["number"], row["status"], row["echo"]) for row in project.json("outcomes", "bills")] == [
        ("007", "done", "1"),
        ("A-2", "rejected", None),
        ("A-3", "failed", None),
        ("A-4", "unknown", None),
    ]
    project.guida("batch", "run", "bills", code=None)
    again = project.json("outcomes", "bills")
    assert [row["status"] for row in again] == ["done", "rejected", "failed", "skipped"]
    assert "waits to be resolved" in again[3]["message"]


def test_a_cell_that_was_not_changed_keeps_its_type(project):
    project.pool("a.py", "def main(g):\n    g.queue.reject('no')\n")
    record = {"id": 1, "amount": 2.5, "paid": True, "tags": ["a"], "none": None, "name": "old"}
    project.enqueue([record], key_field="id")
    project.drain(code=None)
    project.guida("outcomes", "q", "-o", "out.xlsx")
    book = load_workbook(project.root / "out.xlsx")
    book.active["F2"] = "new"
    book.save(project.root / "out.xlsx")
    project.guida("enqueue", "q", "--file", "out.xlsx", "--key", "id", "--mend")
    assert [item["data"] for item in project.json("queue", "peek", "q")] == [record | {"name": "new"}]


@pytest.mark.parametrize("between", [0, 3000])
def test_two_different_rows_with_one_key_are_refused_with_both_lines(project, between):
    others = "".join(f"{number},1\n" for number in range(between))
    project.write("rows.csv", f"number,amount\nINV-52,20\n{others} INV-52,999\n")
    said = project.guida("enqueue", "q", "--file", "rows.csv", "--key", "number", code=2).stderr
    assert f"line {between + 3}: the key 'INV-52' is also that of line 2, whose data differs" in said
    assert project.counts().pending == 0


def test_a_key_is_the_same_with_a_workflow_and_other_data_under_it_is_named(project):
    for queue, first, second in [("a", (), ("--workflow", "jan")), ("b", ("--workflow", "jan"), ())]:
        project.enqueue([{"number": "1", "amount": 1}], "--key", "number", *first, queue=queue)
        for _ in range(2):
            done = project.enqueue([{"number": "1 ", "amount": 2}], "--key", "number", *second, queue=queue)
            assert done == {"added": 0, "skipped": 1, "differing": ["1"]}
        assert statuses(project, queue) == [("1", "waiting"), ("1 ", "skipped")]


def test_a_dispatcher_s_outcomes_show_the_latest_fate_of_each_record(project, office):
    project.write("a.py", SCRIPT.replace("URL", office.page("")))
    project.write("rows.csv", ROWS.replace("007 ,1,=1+1\n", ""))
    project.write(
        "schedules.toml", '[dispatchers.bills]\nsource = "rows.csv"\nchild = "a.py"\nkey = "number"\n'
    )
    project.guida("dispatch", "start", "bills", code=None)
    expected = [
        ("007", "done"),
        ("A-2", "rejected"),
        ("A-3", "failed"),
        ("A-4", "unknown"),
    ]
    assert statuses(project, "bills") == expected
    project.write("a.py", "def main(g):\n    return 1\n")
    project.guida("dispatch", "redo", "bills", code=None)
    assert statuses(project, "bills") == [*expected[:2], ("A-3", "done"), *expected[3:]]
    assert 'did you mean "bills"' in project.guida("outcomes", "bils", code=2).stderr
