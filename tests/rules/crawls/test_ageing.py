import pytest

from guida_cli.rules.crawls.ageing import is_only_older

A_DAY = 86_400


@pytest.mark.parametrize(
    ("before", "after", "is_older"),
    [
        ("Added [less than a minute](/log) ago", "Added [about 23 hours](/log) ago", True),
        ("Seen 89 minutes ago", "Seen 1 hour ago", True),
        ("Seen just now", "Seen yesterday", True),
        ("Seen 5m ago", "Seen 1d ago", True),
        ("Geändert vor etwa 2 Stunden", "Geändert vor einem Tag", True),
        ("[Leave](/x?id=7&_wpnonce=a1)", "[Leave](/x?id=7&_wpnonce=b2)", True),
        ("[Leave](/x?id=7&_wpnonce=a1)", "[Leave](/x?id=8&_wpnonce=b2)", False),
        ("Seen 2 days ago", "Seen 1 day ago", False),
        ("Founded 10 years ago", "Founded 12 years ago", False),
        ("Brew for 3 minutes", "Brew for 4 minutes", False),
        ("Closed yesterday", "Closed ", False),
    ],
)
def test_a_text_is_only_older_if_a_day_explains_all_of_the_difference(before, after, is_older):
    assert is_only_older(before, after, A_DAY) == is_older
