"""`guida login`, with a real window and real keys."""

import json
import signal
import stat
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.harness import GUIDA, PATIENCE, until
from tests.pages.chromium.test_windows import display  # noqa: F401

WHO = """
async def main(g):
    await g.nav.navigate_to_url(g.input)
    page = await g.page()
    return await page.evaluate("[document.body.textContent, localStorage.badge]")
"""


def xdotool(*arguments):
    subprocess.run(["xdotool", *arguments], check=True, timeout=PATIENCE, capture_output=True)


@contextmanager
def at_the_door(project, club):
    command = [*GUIDA, "login", "club", club.door]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, cwd=project.root, env=project.env, text=True, **pipes) as login:
        try:
            assert "press Enter" in login.stderr.readline()
            until(lambda: club.asked_for("/shown"), "the form")
            xdotool("search", "--sync", "--name", "^Door", "windowfocus", "--sync")
            yield login
        finally:
            login.kill()


def sign_in_as(who, club):
    xdotool("type", f"{who}\n")
    until(lambda: club.asked_for("/welcomed"), "the sign-in")


@pytest.mark.usefixtures("display")
class TestWithADisplay:
    @pytest.mark.parametrize("ending", ["enter", "close"])
    @pytest.mark.long
    def test_a_sign_in_by_hand_serves_a_headless_run(self, project, club, ending):
        project.pool("a.js", "", browser={"session": "club", "userAgent": "clerk/1"})
        with at_the_door(project, club) as login:
            sign_in_as("ada", club)
            if ending == "close":
                xdotool("key", "ctrl+w")
            said, _ = login.communicate("\n" if ending == "enter" else "", timeout=PATIENCE)
        assert login.returncode == 0 and 'Saved the session "club", with 1 cookie' in said
        assert club.asked_for("/enter")[0].headers["User-Agent"] == "clerk/1"
        folder = project.root / ".guida/sessions"
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.iterdir()]}
        assert modes == {"sessions": 0o700, "club.json": 0o600}
        del project.env["DISPLAY"]
        seen = project.run("who.py", WHO, "--session", "club", "--input", json.dumps(club.me))
        assert seen == ["ada", "gold"]

    @pytest.mark.parametrize(("ending", "code"), [("too soon", 1), ("interrupted", 130)])
    def test_giving_up_keeps_the_earlier_sign_in(self, project, club, ending, code):
        club.sign_in(project, "ada")
        saved = project.root / ".guida/sessions/club.json"
        before = saved.read_bytes()
        with at_the_door(project, club) as login:
            if ending == "interrupted":
                sign_in_as("bob", club)
                login.send_signal(signal.SIGINT)
            _, said = login.communicate("\n" if ending == "too soon" else "", timeout=PATIENCE)
        assert login.returncode == code and "Traceback" not in said
        assert saved.read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="macOS always has a display")
def test_with_no_display_it_says_what_to_do(project, club):
    env = {name: value for name, value in project.env.items() if "DISPLAY" not in name}
    said = project.guida("login", "club", club.door, env=env, code=2).stderr
    assert "no display" in said and "copy its .guida/sessions/club.json" in said


@pytest.mark.parametrize("name", ["../store", "a/b", "..", ""])
def test_a_name_cannot_lead_out_of_the_folder(project, club, name):
    project.pool("a.js", "", browser={"session": name})
    for command in [("login", name, club.door), ("run", "a.js", "--session", name), ("workers", "start")]:
        assert "a session's name is" in project.guida(*command, code=2).stderr
