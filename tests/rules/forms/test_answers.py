"""Which messages say that a row was saved."""

import pytest

from guida_cli.rules.forms.answers import PageNotice, ShownPage, says_saved


@pytest.mark.parametrize(
    ("notices", "is_saved"),
    [
        ({"success": "Added. You may edit it again below.", "warning": "It has no owner"}, True),
        ({"plain": "Version 1.0 was created"}, True),
        ({"plain": "Cannot print was created"}, True),
        ({"plain": "0 rows were added"}, False),
        ({"plain": "It was updated by another user"}, False),
        ({"plain": "Last updated 12:01"}, False),
        ({"plain": "Saved 5 minutes ago"}, False),
        ({"warning": "It was updated meanwhile"}, False),
        ({"plain": "Created on Monday", "warning": "Too long"}, False),
        ({"success": "Saved as a draft"}, False),
        ({"success": "Saved", "error": "Line 2 is wrong"}, False),
    ],
)
def test_only_a_clear_message_counts(notices, is_saved):
    after = ShownPage(notices=[PageNotice(tone, words, "p") for tone, words in notices.items()])
    assert says_saved(ShownPage(), after, ["Cannot print"]) is is_saved
    assert not says_saved(after, after, ["Cannot print"])


@pytest.mark.parametrize(("tone", "is_saved"), [("plain", False), ("success", True)])
def test_a_notice_whose_number_has_changed_counts_only_if_it_is_marked(tone, is_saved):
    before, after = (ShownPage(notices=[PageNotice(tone, f"Updated at 12:0{n}", "p")]) for n in (0, 1))
    assert says_saved(before, after, []) is is_saved
