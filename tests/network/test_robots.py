"""Which group of robots.txt applies."""

import pytest

from guida_cli.network.robots import Rules


@pytest.mark.parametrize(
    ("agent", "groups", "is_allowed"),
    [
        ("AcmeWatch/1.0", {"*": False, "Acme": True}, False),
        (
            "Mozilla/5.0 (compatible; acme/1.0; +http://acme.test/bot)",
            {"Mozilla": True, "ACME": False},
            False,
        ),
        (
            "Mozilla/5.0 (X11; Linux) AppleWebKit/537.36 Chrome/120 Safari/537.36 Acme",
            {"*": False, "acme": True},
            True,
        ),
        ("guida", {"guida/1.0": False}, False),
        ("guida", {"own": False, "guidance": False, "*": True}, True),
    ],
)
def test_a_group_applies_by_the_whole_product_token(agent, groups, is_allowed):
    lines = (
        f"User-agent: {name} # who\r\n{'Allow' if groups[name] else 'Disallow'}: /a\r\n" for name in groups
    )
    assert Rules("".join(lines), agent).allows("http://a.test/a") == is_allowed
