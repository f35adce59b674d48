from io import StringIO

from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from guida_cli.cli import output


@given(st.integers(1, 60), st.lists(st.integers(0, 10**8), min_size=1, max_size=9), st.integers(40, 120))
def test_a_table_cuts_no_number_and_drops_no_name_at_any_width(name_length, numbers, width):
    console = Console(file=StringIO(), width=width)
    console.print(output.rich_table(["Name", *"abcdefghi"[: len(numbers)]], [["x" * name_length, *numbers]]))
    shown = console.file.getvalue()
    assert [word for word in shown.split() if word[0].isdigit()] == [f"{number:,}" for number in numbers]
    assert shown.count("x") == name_length


def test_a_live_table_says_what_it_waits_for(project, terminal):
    project.pools()
    terminal("workers", "status", "--watch").sees("No pool is declared")
    project.pool("work.py", "def main(g): g.queue.commit()")
    terminal("workers", "start").sees("Waiting for new items")
