"""A pool's `form`, from `guida inspect` to each row's verdict."""

import json

import pytest


def row(number, amount="1", vendor="Acme"):
    return {"number": number, "amount": amount, "vendor": vendor}


def errors(project):
    return {letter["data"]["number"]: letter["lastError"] for letter in project.dead()}


def test_what_inspect_proposes_enters_the_rows(project, office):
    office.set_up(project, form={})
    project.pools({"queue": "q", "browser": {"login": "login.js"}})
    project.write(
        "rows.csv", 'Invoice No,amount,Due,paid,Clerk\nA-1,"1,250.50",3 Feb 2027,yes,Ada\nA-2,,,,\n'
    )
    found = project.json("inspect", office.new, "--pool", "q", "--file", "rows.csv")
    assert [(one["label"], one["kind"], one["options"], one["limits"]) for one in found["fields"][1:4]] == [
        ("Invoice number", "text", [], {"maxlength": "8"}),
        ("Amount", "number", [], {"min": "0"}),
        ("Vendor", "select", ["Acme", "Zeta"], {}),
    ]
    assert found["unmatchedColumns"] == ["Clerk"]
    project.pools({"queue": "q", "browser": {"login": "login.js"}, "form": found["form"]})
    project.guida("enqueue", "q", "--file", "rows.csv")
    tried = project.guida("workers", "run-one", "q", "--dry-run")
    assert "the filled form is in .guida/dry-runs/q.png" in tried.stderr
    assert ((project.root / ".guida/dry-runs/q.png").read_bytes()[1:4], office.saved) == (b"PNG", [])
    project.drain()
    assert office.saved == [
        {"number": "A-1", "amount": "1250.5", "due": "2027-02-03", "paid": "on"},
        {"number": "A-2"},
    ]


def test_a_row_that_the_form_would_change_or_refuses_is_not_saved_and_says_why(project, office):
    office.set_up(project, concurrency=3)
    good = [row(f"ok-{number}") for number in range(6)]
    bad = [
        row("too-long-1"),
        row("vendor", vendor="Acne"),
        row("minus", "-1"),
        row("13", "13"),
        {"number": "short"},
    ]
    project.enqueue([*bad, *good])
    project.drain(code=1)
    assert sorted(one["number"] for one in office.saved) == [one["number"] for one in good]
    assert errors(project) == {
        "too-long-1": "number (label=Invoice number): it was given 'too-long-1', but it shows 'too-long'",
        "vendor": "vendor (label=Vendor): it has no option 'Acne'. It has 'Acme', 'Zeta', '--'",
        "minus": "Amount: Value must be greater than or equal to 0.",
        "13": "Amount: Unlucky",
        "short": 'the row has no column "amount"; choose from number',
    }


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"fields": {"a": "role=["}}, "is not a valid role"),
        ({"url": "erp/{id}"}, "erp/1"),
        ({"fields": {"a": {"selector": "#a", "format": "soon"}}}, "is not a date format"),
    ],
)
def test_check_finds_a_malformed_form(project, office, change, complaint):
    office.set_up(project, form=change)
    assert complaint in json.dumps(project.json("check", code=2))


def test_a_report_is_not_written_as_a_workbook(project, office):
    office.set_up(project)
    assert "guida outcomes q -o out.xlsx" in project.guida("report", "q", "-o", "out.xlsx", code=2).stderr
    assert not (project.root / "out.xlsx").exists()
