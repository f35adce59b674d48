"""How the copies of a session's cookies are kept in step."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.network.jar import Jar
from guida_cli.network.session import Copy, Session
from guida_cli.network.session_files import SessionFile
from tests.network.sessions.club import cookie


def session_with(folder, *cookies):
    file = SessionFile(folder, "club")
    file.replace(list(cookies), [])
    return file, Session(file, pytest.fail)


@given(st.lists(st.tuples(st.sampled_from(["rotate", "prolong", "catch up", "sign in"]), st.integers(0, 2))))
async def test_the_file_ends_with_the_latest_value_of_the_latest_sign_in(steps):
    with tempfile.TemporaryDirectory() as folder:
        file, session = session_with(Path(folder), cookie("ticket", latest := "first"))
        copies = [Copy(session) for _ in range(3)]
        held = [copy.take_changes() for copy in copies]
        for number, (step, who) in enumerate(steps):
            if step == "sign in":
                file.replace([cookie("ticket", latest := f"new-{number}")], [])
                session.refresh()
            elif step == "catch up":
                copies[who] = Copy(session) if copies[who].outdated else copies[who]
                held[who] = copies[who].take_changes() or held[who]
            else:
                value = f"rotated-{number}" if step == "rotate" else held[who][0]["value"]
                held[who] = [cookie("ticket", value, expires=4e9 + 100 * number)]
                copies[who].report(held[who])
                latest = value if step == "rotate" and not copies[who].outdated else latest
        await session.close()
        assert [saved["value"] for saved in file.read().cookies] == [latest]


async def test_two_processes_keep_each_others_rotations(tmp_path):
    file, one = session_with(tmp_path, cookie("a", "old"), cookie("b", "old"))
    for session, name in [(one, "a"), (Session(file, pytest.fail), "b")]:
        copy = Copy(session)
        copy.take_changes()
        copy.report([cookie(name, "new")])
        await session.close()
    assert [saved["value"] for saved in file.read().cookies] == ["new", "new"]


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://club.test/", {"host", "domain", "secure", "json"}),
        ("http://club.test/admin/x", {"host", "domain", "path", "json"}),
        ("https://www.club.test/", {"domain"}),
        ("https://other.test/", set()),
    ],
)
async def test_requests_carry_a_cookie_only_where_a_browser_would(tmp_path, url, sent):
    scopes = {
        "host": {},
        "domain": {"domain": ".club.test"},
        "secure": {"secure": True},
        "path": {"path": "/admin"},
        "expired": {"expires": 1000},
        "json": {"value": '{"a":"b c"}'},
    }
    cookies = {name: cookie(name, "1", domain="club.test") | scope for name, scope in scopes.items()}
    _, session = session_with(tmp_path, *cookies.values())
    carried = set(filter(None, Jar(session).header_for(url).split("; ")))
    assert carried == {f"{name}={cookies[name]['value']}" for name in sent}
