"""`browser.signedOut`, wrong passwords, second factors, and the steps that a failed item keeps."""

import struct
from pathlib import Path

import pyotp
import pytest

SCRIPT = """
async function main() {
  await g.nav.navigateToUrl(g.input.url);
  await g.dom.waitForSelector("label=Amount", { timeout: 0 });
  g.queue.commit();
}"""
BROWSER = {"login": "login.js", "signedOut": "input[type=password]"}


@pytest.mark.parametrize(("status", "render"), [(200, "browser"), (403, "http")])
def test_run_one_signs_in_again_on_a_page_that_shows_it(project, office, status, render):
    office.set_up(project)
    project.pool("a.js", SCRIPT, maxRetries=0, browser=BROWSER | {"render": render})
    login = project.root / "login.js"
    login.write_text(login.read_text().replace('/new"', '/new", { allowErrorStatus: true }'))
    project.enqueue([{"url": office.new}] * 2)
    office.status_when_signed_out = status
    for _ in range(2):
        assert project.json("workers", "run-one", "q")["state"] == "done"
        office.sessions.clear()
    assert len(office.sign_ins) == 2
    assert pyotp.TOTP("JBSWY3DPEHPK3PXP" * 2).verify(office.sign_ins[-1]["code"], valid_window=2)


def test_a_sign_in_form_that_comes_during_a_wait_is_noticed(project, office):
    office.set_up(project)
    project.pool("a.js", SCRIPT, maxRetries=0, browser=BROWSER)

    def late(request):
        shown = "<label>Amount <input></label>" if len(office.sign_ins) > 1 else "<input type=password>"
        request.answer(f"<body><script>setTimeout(() => document.body.innerHTML = '{shown}', 200)</script>")

    project.enqueue([{"url": office.route(late)}])
    assert (project.drain()["done"], len(office.sign_ins)) == (1, 2)


@pytest.mark.parametrize(
    ("password", "words"),
    [
        ("guesswork", "it still asks for the password, and says 'Wrong password'"),
        ("once too often", "it says 'Too many failed login attempts.'"),
    ],
)
def test_a_refused_password_is_tried_once_and_reported_in_the_page_s_words(project, office, password, words):
    office.set_up(project)
    project.env["OFFICE_PASSWORD"] = password
    project.write(
        "login.js", (project.root / "login.js").read_text().replace('number")', 'number", {timeout: 0})')
    )
    project.enqueue([{"number": "1", "amount": "1", "vendor": ""}])
    said = project.guida("workers", "start", "--drain", code=3)
    assert words in said.stdout + said.stderr
    assert len(office.sign_ins) == 1


def test_a_session_keeps_session_storage_and_run_takes_the_login_script_s_name(project, office):
    page = office.page("<h1>App</h1>")
    login = f'await g.nav.navigateToUrl("{page}"); await g.dom.evaluate("sessionStorage.token = 42");'
    project.write("login.js", login)
    project.pool("a.js", SCRIPT, browser={"login": "login.js"})
    script = f'await g.nav.navigateToUrl("{page}"); return g.dom.evaluate("sessionStorage.token");'
    assert project.run("b.js", f"async function main() {{ {script} }}", "--session", "login.js") == "42"
    assert "have a login script: login-js" in project.guida("run", "b.js", "--session", "q", code=2).stderr


def test_a_failed_item_keeps_its_steps_and_a_picture_of_the_whole_page(project, office):
    page = office.page("<input id=a><input id=b type=password><p style='height: 3000px'>")
    script = f"""
    def main(g):
        g.nav.navigate_to_url("{page}")
        g.dom.fill("#a", g.secret("KEY"))
        g.dom.fill_form({{"#b": "pw"}})
        g.dom.wait_for_selector("#never", timeout=10)
    """
    project.env["KEY"] = 'a "quoted" key'
    project.pool("a.py", script, maxRetries=0)
    project.enqueue([1])
    project.drain(code=1)
    snapshot = project.json("dead-letter", "show", project.dead()[0]["id"])["snapshot"]
    assert [(step["call"], step["arguments"], step["url"]) for step in snapshot["steps"]] == [
        ("g.nav.navigateToUrl", f'"{page}"', page),
        ("g.dom.fill", '"#a", "***"', page),
        ("g.dom.fillForm", '{"#b":"***"}', page),
        ("g.dom.waitForSelector", '"#never", {"timeout":10}', page),
    ]
    assert struct.unpack(">I", Path(snapshot["screenshot"]).read_bytes()[20:24])[0] > 3000
