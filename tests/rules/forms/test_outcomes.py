"""Taking the added columns off an outcome sheet that a person has worked on."""

import pytest

from guida_cli.rules.forms.outcomes import split, with_types_of


@pytest.mark.parametrize(
    "header",
    [
        "number,status,message,attempts,finishedAt,reference",
        "number,Status,Message,Attempts,Finished At,Reference",
        "reference,finishedAt,attempts,message,status,number",
        "status,number,message,attempts",
    ],
)
def test_they_are_found_when_moved_respelled_or_short_of_one(header):
    row = {name: "Done" if name.lower() == "status" else "1" for name in header.split(",")}
    assert split(row, ["reference"], is_mending=True) == ({"number": "1"}, "done")


def test_a_file_s_own_columns_of_those_names_stay():
    own = {"status": "open", "message": "Hello", "attempts": "2"}
    assert split(own, [], is_mending=True) == (own, None)
    added = {"_status": "failed", "_message": "No", "_attempts": "1", "finishedAt": ""}
    assert split(own | added, [], is_mending=True) == (own, "failed")


def test_a_file_that_is_not_being_mended_loses_no_column_that_only_looks_added():
    job = {"status": "done", "message": "Hello", "finishedAt": "2027-02-03"}
    assert split(job, [], is_mending=False) == (job, None)


def test_a_column_gets_its_earlier_spelling():
    assert with_types_of({"due_date": 1, "name": "a"}, {"Due Date": "1", "Name": "b"}) == {
        "due_date": 1,
        "name": "b",
    }
