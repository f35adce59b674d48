import re


def test_help_shows_no_types_and_limits_still_hold(project):
    for command in (["dead-letter", "retry"], ["enqueue"], []):
        assert not re.search(r"<(str|int|list|bool|path)|<=|[{}]", project.guida(*command, "--help").stdout)
    assert "--header-row" in project.guida("enqueue", "q", "-f", "a.csv", "--header-row", 0, code=2).stderr
