from io import StringIO

from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from guida_cli.cli import output
from guida_cli.console.plot import marks


@given(st.integers(1, 60), st.lists(st.integers(0, 10**8), min_size=1, max_size=9), st.integers(40, 120))
def test_a_table_cuts_no_number_and_drops_no_name_at_any_width(name_length, numbers, width):
    console = Console(file=StringIO(), width=width)
    console.print(output.rich_table(["Name", *"abcdefghi"[: len(numbers)]], [["x" * name_length, *numbers]]))
    shown = console.file.getvalue()
    assert [word for word in shown.split() if word[0].isdigit()] == [f"{number:,}" for number in numbers]
    assert shown.count("x") == name_length


def test_words_wrap_before_a_table_gives_up_its_columns():
    console = Console(file=StringIO(), width=50)
    row = ["2027-01-01 09:45:28", "Antique Barometer", "Fetch title (undone)"]
    console.print(output.rich_table(["At", "Key", "Decision"], [row]))
    heading, _, first, _ = console.file.getvalue().splitlines()
    assert heading.split() == ["At", "Key", "Decision"]
    assert first.startswith(row[0])


def test_an_axis_is_marked_with_round_numbers():
    assert marks(0, 25.5, 3, [1, 2, 5, 10, 20]) == [0, 10, 20]
    assert marks(95.2, 400, 6, [15, 30, 60, 120]) == [120, 180, 240, 300, 360]


def test_a_live_table_says_what_it_waits_for(project, terminal):
    project.pools()
    terminal("workers", "status", "--watch").sees("No pool is declared")
    project.pool("work.py", "def main(g): g.queue.commit()")
    terminal("workers", "start").sees("Waiting for new items")
