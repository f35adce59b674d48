"""A dry run holds back each request that may have an effect, and says only what it has seen."""

import json
from contextlib import closing

import pytest

from tests.pages.chromium.site import Site

FORM = "<form method=%s action=/pay><input name=n oninput=\"fetch('/suggest')\"><button>Pay</button></form>"
FILLS = """async function main() {
  await g.nav.navigateToUrl(g.input);
  await g.dom.fill("input", "7");
  await g.dom.click("button");
  return await g.dom.extractContent("pre");
}"""
CATCHES = """
def main(g):
    try:
        return g.http.post(g.input, {"n": 1}).json()
    except Exception:
        open("marked", "w").close()
"""


@pytest.fixture
def site():
    with closing(Site()) as site:
        yield site


def tried(project, script, code, url, *options, exit=0):
    project.write(script, code)
    return project.json("run", script, "--input", json.dumps(url), "--dry-run", *options, code=exit)["runs"][
        0
    ]


def sent(run):
    return [one["values"] for one in run["would"] if one["call"] == "g.http.request"]


def test_it_stops_at_the_first_request_unless_an_answer_is_made_up(project, site):
    run = tried(project, "a.py", CATCHES, f"{site.url}/pay")
    assert (run["status"], sent(run)) == (
        "stopped",
        [{"method": "POST", "url": f"{site.url}/pay", "body": {"n": 1}}],
    )
    assert tried(project, "a.py", CATCHES, site.url, "--answer", '{"id": 5}')["value"] == {"id": 5}
    assert "only for --dry-run" in project.guida("run", "a.py", "--answer", "{}", code=2).stderr
    assert not (site.requests or (project.root / "marked").exists())


def test_a_form_is_filled_and_what_it_would_send_is_shown(project, site):
    form = FORM.replace("<button", "<input name=größe value=茶><button") % "post enctype=multipart/form-data"
    run = tried(project, "a.js", FILLS, site.page(form))
    assert (run["status"], [one["body"] for one in sent(run)]) == ("stopped", [{"n": "7", "größe": "茶"}])
    assert site.asked_for("/suggest") and not site.asked_for("/pay")


def test_not_even_a_get_leaves_after_a_click(project, site):
    run = tried(project, "a.js", FILLS, site.page(FORM % "get"), exit=3)
    assert f"GET {site.url}/pay?n=7" in run["error"] and not site.asked_for("/pay")


@pytest.mark.parametrize("render", ["browser", "light"])
def test_what_a_page_posts_by_itself_is_held_back(project, site, render):
    page = """<script>navigator.sendBeacon('/beacon', 'x');
        fetch('/read', {method: 'POST'}).then(r => r.text()).then(text => document.body.innerText = text)</script>"""
    code = """async def main(g):
        await g.nav.navigate_to_url(g.input)
        await g.dom.wait_for_text("body", "made up")
        g.queue.commit()"""
    project.pool("a.py", code, browser={"render": render})
    project.enqueue([site.page("<body>" + page)])
    for options, status in [([], "stopped"), (["--answer", '"made up"'], "succeeded")]:
        [run] = project.json("workers", "run-one", "q", "--dry-run", *options)["runs"]
        assert run["status"] == status and f"{site.url}/read" in [one["url"] for one in sent(run)]
    assert {request.command for request in site.requests} == {"GET"}


def test_a_producer_that_posts_has_no_list(project, site):
    project.write("list.py", f"def main(g):\n    return g.http.post('{site.url}/search').json()")
    project.write("child.py", "def main(g): pass")
    project.write("schedules.toml", '[dispatchers.d]\nproducer = "list.py"\nchild = "child.py"\n')
    assert "its list depends on" in project.guida("dispatch", "start", "d", "--dry-run", code=3).stdout
    assert project.json("dispatch", "start", "d", "--dry-run", "--answer", '[{"n": 1}]')["total"] == 1
