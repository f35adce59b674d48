"""A mistake on the command line is said to be one, to people and to programs."""

import pytest

COMMIT = "def main(g):\n    g.queue.enqueue('shiping', 1)\n    g.queue.commit()"


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("queue show nope", 2, 'no queue "nope"'),
        ("queue peek q --limit many", 2, "--limit"),
        ("queue show", 2, "Missing argument"),
        ("--nope queue list", 2, "--nope"),
        ("qeueu list", 2, 'did you mean "queue"'),
        ("run throws.py", 1, "broken"),
        ("workers start --detach", 2, "missing.py"),
    ],
)
def test_an_error_under_json_is_the_one_value(project, arguments, code, words):
    project.pools({"queue": "q", "script": "missing.py"})
    project.write("throws.py", "def main(g):\n    raise ValueError('broken')")
    said = project.json(*arguments.split(), code=code)
    assert words in said["error"] and said["exitCode"] == code


def test_the_summary_of_a_pool_that_cannot_go_on_has_the_error(project):
    project.pool("a.py", "def main(g):\n    g.secret('MISSING_ONE')")
    project.enqueue([1])
    said = project.drain(code=2)
    assert said["remaining"] == 1 and "MISSING_ONE" in said["error"]


def test_a_queue_that_no_pool_works_is_said_to_have_none(project):
    project.pool("a.py", COMMIT, queue="orders")
    words = 'no pool works the queue "ordres"; did you mean "orders"?'
    assert words in project.guida("enqueue", "ordres", "1").stderr
    for verb in ("pause", "resume", "stop"):
        assert words in project.guida("workers", verb, "ordres", code=2).stderr
    assert "no pool is running" in project.guida("workers", "resume").stdout
    assert not project.guida("enqueue", "orders", "1").stderr
    [typed, sent] = project.drain()["warnings"]
    assert words in typed and '"shiping"' in sent
