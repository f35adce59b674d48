"""Apps whose server works for a while before it answers, over a socket or a stream."""

import pytest

from tests.real.conftest import APPS, PYTHON

TIMES = 20
ASK = """
async function main() {
  const { url, next } = g.input;
  await g.nav.navigateToUrl(url);
  const loaded = await g.dom.waitForDomStable({ timeout: 30000 });
  const first = await g.dom.extractContent(ANSWER);
  ACT
  const answered = await g.dom.waitForDomStable();
  g.store.put("out", next, [loaded.stable, first, answered.stable, await g.dom.extractContent(ANSWER)]);
  g.queue.commit();
}
"""


def check_answers(project, url, seconds, answer, act):
    script = ASK.replace("ANSWER", repr(answer)).replace("ACT", act)
    project.pool("ask.js", script, concurrency=2, maxRetries=0, timeout="2m")
    project.enqueue(
        {"url": f"{url}/?seconds={seconds}&region=north{n}", "next": f"south{n}"} for n in range(TIMES)
    )
    project.drain()
    assert project.results() == {
        f"south{n}": [True, f"total of north{n}", True, f"total of south{n}"] for n in range(TIMES)
    }


@pytest.mark.parametrize("seconds", [0.3, 1, 3])
def test_streamlit(project, serve, seconds):
    settings = "--server.port PORT --server.address 127.0.0.1 --browser.serverAddress 127.0.0.1"
    settings += " --server.headless true --browser.gatherUsageStats false"
    url = serve(PYTHON, "-m", "streamlit", "run", APPS / "streamlit_app.py", *settings.split())
    act = 'await g.dom.fill("input[type=text]", next); await g.dom.press("input[type=text]", "Enter");'
    check_answers(project, url, seconds, "[data-testid=stMetricValue]", act)


@pytest.mark.parametrize("seconds", [0.3, 1, 3])
def test_gradio(project, serve, seconds):
    url = serve(PYTHON, APPS / "gradio_app.py", "PORT")
    act = 'await g.dom.fill("#region textarea, #region input", next); await g.dom.click("#go");'
    check_answers(project, url, seconds, "#answer p", act)


@pytest.mark.parametrize("seconds", [0.3, 1, 3])
def test_nicegui(project, serve, seconds):
    url = serve(PYTHON, APPS / "nicegui_app.py", "PORT")
    check_answers(
        project, url, seconds, ".answer", 'await g.dom.fill("input", next); await g.dom.click("text=Ask");'
    )
