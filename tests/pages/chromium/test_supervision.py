import asyncio
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from websockets import InvalidStatus
from websockets.asyncio.client import connect

from guida_cli.config.browser import BrowserOptions
from guida_cli.network.identity import Identity
from guida_cli.pages.chromium.browser import Chromium
from guida_cli.pages.chromium.devtools import DevToolsConnection
from guida_cli.pages.chromium.process import LaunchOptions
from guida_cli.pages.errors import BrowserLost, BrowserUnavailable
from tests.harness import REPOSITORY
from tests.pages.chromium.worker import Worker, descendants, eventually, living

SIGN_IN = """<h1>wait</h1><script>localStorage.token = 'kept'; document.cookie = 'nameless; path=/odd';
const opening = indexedDB.open('db');
opening.onupgradeneeded = () => opening.result.createObjectStore('s').put('stored', 'k');
opening.onsuccess = () => { opening.result.close(); document.body.append(document.createElement('hr')) };
</script>"""
WHO = """() => new Promise(done => { indexedDB.open('db').onsuccess = ({ target: { result } }) => {
    result.transaction('s').objectStore('s').get('k').onsuccess = ({ target }) =>
        done([localStorage.token, target.result]) } })"""
HOST = """
import asyncio, signal, sys
from guida_cli.pages.chromium.browser import Chromium
from guida_cli.config.browser import BrowserOptions
from guida_cli.network.identity import Identity
from tests.pages.chromium.worker import Worker

async def main():
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, lambda: None)
    chromium = Chromium()
    group = chromium.tabs(Identity(BrowserOptions()), count=3)
    print(*await asyncio.gather(*[Worker(group.tab(n)).item(f'{sys.argv[1]}?{n}') for n in range(3)]))
    await chromium.close()

asyncio.run(main())
"""


@pytest.fixture
async def chromium():
    before = descendants(os.getpid())
    chromium = Chromium()
    yield chromium
    started = descendants(os.getpid()) - before
    await chromium.close()
    await eventually(lambda: not started & living().keys())


def workers(chromium, count=1, **options):
    group = chromium.tabs(Identity(BrowserOptions(**options)), count=count)
    return [Worker(group.tab(index)) for index in range(count)]


def process_of(worker):
    return worker.own_tab.window.profile.process


def send_signal(process, victim, number):
    """The browser's program may be a shell script, whose group has the browser in it."""
    if victim == "browser":
        os.killpg(process.pid, number)
    else:
        os.kill(process.driver.pid, number)


def whoami(site):
    return site.route(lambda request: request.answer(f"<h1>{request.headers['Cookie']}</h1>"))


@pytest.mark.parametrize("victim", ["browser", "driver"])
async def test_a_killed_browser_is_relaunched_once_and_no_item_is_blamed(chromium, site, victim, caplog):
    team = workers(chromium, 3)
    await team[0].item(site.page("", headers={"Set-Cookie": "who=me"}))
    url, todo, titles, losses = whoami(site), list(range(24)), [], []
    first = process_of(team[0])
    await team[0].own_tab.window.profile.context()
    old = {first.driver.pid, first.pid, *descendants(first.pid)}

    async def work(worker):
        while todo:
            await chromium.ready()
            if not todo:
                return
            number = todo.pop()
            if number == 14 and not first.dead:
                send_signal(first, victim, signal.SIGKILL)
            try:
                titles.append(await worker.title(url))
            except BrowserLost:
                losses.append(isinstance(worker.own_tab.trouble, BrowserLost))
                todo.append(number)
            await worker.next_item()

    await asyncio.gather(*map(work, team))
    assert len(titles) == 24
    assert set(titles) == {"who=me"}
    assert 1 <= len(losses) <= 3
    assert all(losses)
    assert chromium.supervisor.launches == 2
    await eventually(lambda: not old & living().keys())
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


async def test_a_loss_is_known_even_if_the_script_caught_it_and_spares_idle_tabs(chromium, site):
    from playwright.async_api import Error

    busy, idle = workers(chromium, 2)
    await idle.item(site.page(""))
    page = await busy.own_tab.page()
    os.kill(process_of(busy).driver.pid, signal.SIGKILL)
    with pytest.raises(Error):
        await page.title()
    assert isinstance(busy.own_tab.trouble, BrowserLost)
    assert await idle.title(site.page("<h1>fine</h1>")) == "fine"
    assert idle.own_tab.trouble is None


@pytest.mark.skipif(
    sys.platform != "linux", reason="only there does Chromium fork its renderers from zygotes"
)
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
async def test_a_browser_that_answers_but_can_start_no_renderer_is_relaunched(
    chromium, site, monkeypatch, fate
):
    (g,) = workers(chromium)
    await g.item(site.page(""))
    monkeypatch.setattr("guida_cli.pages.chromium.windows.OPEN_SECONDS", 10)
    for helper in psutil.Process(process_of(g).pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if re.search("--type=(zygote|renderer)", " ".join(helper.cmdline())):
                helper.send_signal(fate)
    await g.own_tab.drop_window()
    titles = []
    for _ in range(5):
        await chromium.ready()
        with suppress(BrowserLost):
            titles.append(await g.title(site.page("<h1>fine</h1>")))
        await g.next_item()
    assert set(titles) == {"fine"}
    assert chromium.supervisor.launches == 2


async def test_a_killed_renderer_costs_one_tab_and_no_relaunch(chromium, site):
    (g,) = workers(chromium)
    await g.title(site.page(""))
    waiting = asyncio.create_task(g.dom.evaluate(f"fetch('{site.route(lambda request: request.pause())}')"))
    await eventually(lambda: site.requests[-1].path == "/1")
    devtools = process_of(g).devtools

    async def renderers():
        processes = (await devtools.send("SystemInfo.getProcessInfo"))["processInfo"]
        return {process["id"] for process in processes if process["type"] == "renderer"}

    for pid in (killed := await renderers()):
        os.kill(pid, signal.SIGKILL)
    with pytest.raises(BrowserLost, match="tab crashed"):
        await waiting
    assert isinstance(g.own_tab.trouble, BrowserLost)
    # Until Chromium has seen every death, it may give the next tab a renderer that is dead already.
    async with asyncio.timeout(10):
        while killed & await renderers():
            await asyncio.sleep(0.01)
    await g.next_item()
    assert await g.item(site.page("<h1>next</h1>")) == "next"
    assert chromium.supervisor.launches == 1


@pytest.mark.parametrize("victim", ["browser", "driver"])
async def test_a_frozen_browser_is_replaced(chromium, site, monkeypatch, victim):
    (g,) = workers(chromium)
    url = site.page("<h1>thawed</h1>")
    await g.item(url)
    frozen = process_of(g)
    await g.own_tab.window.profile.context()
    send_signal(frozen, victim, signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr("guida_cli.pages.chromium.process.ANSWER_SECONDS", 0.3)
        patch.setattr("guida_cli.pages.chromium.window.CLOSE_SECONDS", 0.3)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(g.dom.click("h1"), 0.3)
        await g.next_item(discard=True)
        await chromium.ready()
    assert await g.item(url) == "thawed"
    await eventually(lambda: frozen.pid not in living())


@pytest.mark.parametrize("isolation", ["shared", "item"])
@pytest.mark.long
async def test_tabs_and_browsers_are_recycled_and_the_login_survives(chromium, site, monkeypatch, isolation):
    monkeypatch.setattr("guida_cli.pages.chromium.windows.PAGES_PER_WINDOW", 3)
    monkeypatch.setattr("guida_cli.pages.chromium.supervisor.PAGES_PER_BROWSER", 10)
    team = workers(chromium, 2, isolation=isolation)
    await team[0].nav.navigate_to_url(site.page(SIGN_IN, headers={"Set-Cookie": "who=me; HttpOnly"}))
    await team[0].dom.wait_for_selector("hr")
    first = process_of(team[0])
    old = {first.pid, *descendants(first.pid)}
    await team[0].next_item()
    url, windows = whoami(site), set()

    async def work(worker):
        for _ in range(7):
            await chromium.ready()
            if isolation == "shared":
                assert await worker.title(url) == "who=me"
                assert await worker.dom.evaluate(WHO) == ["kept", "stored"]
            else:
                assert await worker.title(url) == "None"
            windows.add(worker.own_tab.window)
            await worker.next_item()

    await asyncio.gather(*map(work, team))
    assert len(windows) > 4
    assert chromium.supervisor.launches == 2
    await eventually(lambda: not old & living().keys())


async def test_an_item_cancelled_in_mid_launch_leaves_the_launch_to_the_next(chromium, site):
    (g,) = workers(chromium)
    url = site.page("<h1>up</h1>")
    for seconds in (0, 0.05, 0.2):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(g.title(site.route(lambda request: request.pause())), seconds)
        await g.next_item(discard=True)
    assert await g.item(url) == "up"
    assert chromium.supervisor.launches == 1


async def test_closing_in_mid_launch_leaves_nothing_running(chromium, site):
    before = descendants(os.getpid())
    item = asyncio.create_task(workers(chromium)[0].title(site.page("")))
    await eventually(
        lambda: any(parent == os.getpid() and descendants(pid) for pid, parent in living().items())
    )
    item.cancel()
    await chromium.close()
    await eventually(lambda: not descendants(os.getpid()) & living().keys() - before)


async def test_the_sandbox_is_on_except_as_root(chromium):
    process = await chromium.supervisor.process(LaunchOptions())
    command = subprocess.check_output(["ps", "-ww", "-o", "args=", "-p", str(process.pid)], text=True).split()
    assert ("--no-sandbox" in command) == (os.geteuid() == 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has batch scheduling")
async def test_a_headless_browser_runs_as_batch_work(chromium):
    process = await chromium.supervisor.process(LaunchOptions())
    assert os.sched_getscheduler(process.pid) == os.SCHED_BATCH


async def test_a_browser_that_cannot_start_says_why(chromium, tmp_path, monkeypatch):
    broken = tmp_path / "broken"
    broken.write_text("#!/bin/sh\necho 'error while loading shared libraries: libnss3.so: no' >&2; exit 127")
    broken.chmod(0o755)
    monkeypatch.setenv("GUIDA_BROWSER", str(broken))
    with pytest.raises(BrowserUnavailable, match=r"^[^\n]*broken cannot start: it needs the library libnss3"):
        await workers(chromium)[0].dom.extract_content("h1")
    await chromium.ready()


async def start_host(site, folder, released):
    """Another process, in a group of its own, with three items in flight."""

    def held(request):
        request.begin()
        while not released:
            request.pause(0.02)
        request.write("<h1>finished</h1>")

    url = site.route(held)
    host = subprocess.Popen(
        [sys.executable, "-c", HOST, url],
        cwd=REPOSITORY,
        env={**os.environ, "TMPDIR": str(folder)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    await eventually(lambda: len(site.asked_for(url)) == 3)
    return host


async def test_signals_to_the_process_group_leave_the_browser_alive(site, tmp_path):
    released = []
    with await start_host(site, tmp_path, released) as host:
        os.killpg(host.pid, signal.SIGINT)
        os.killpg(host.pid, signal.SIGTERM)
        released.append(True)
        assert host.communicate()[0] == "finished finished finished\n"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
async def test_sigkill_leaves_no_process_and_the_next_start_clears_its_folder(
    chromium, site, tmp_path, monkeypatch, kill
):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    released = []
    with await start_host(site, tmp_path, released) as host:
        family = descendants(host.pid)
        kill(host.pid, signal.SIGKILL)
    released.append(True)
    await eventually(lambda: not family & living().keys())
    (abandoned,) = tmp_path.iterdir()
    assert (await chromium.version())[0].isdigit()
    assert not abandoned.exists()


async def test_playwright_catches_up_when_a_script_first_needs_it(chromium, site):
    reader, actor = workers(chromium, 2)
    nothing = site.page("", status=204)
    await actor.title(
        site.page(f"<a href={nothing}>go</a><script>onload = () => location = '{nothing}'</script>")
    )
    await reader.title(site.page("<h1>read</h1>"))
    await actor.dom.click("a", timeout=5000)
    assert len(site.asked_for(nothing)) == 2
    page, seen = await reader.own_tab.page(), []
    page.on("request", lambda request: seen.append(request.url))
    url = site.page("<h1>again</h1>")
    await reader.nav.navigate_to_url(url)
    assert (page.url, seen) == (url, [url])


async def test_a_crawl_that_only_reads_starts_no_driver_and_isolates_sites(chromium, site):
    (g,) = workers(chromium)
    far = site.page("<h1>far</h1>").replace("127.0.0.1", "localhost")
    await g.title(site.page(f"<iframe src={far}></iframe>"))
    await g.dom.wait_for_selector("h1", frame="iframe")
    assert (await g.own_tab.snapshot()).screenshot
    assert (process_of(g).driver.pid, len(g.own_tab.window.realms.frames)) == (None, 1)


async def test_the_relay_takes_one_connection_and_only_at_its_own_path(chromium):
    url = await (await chromium.supervisor.process(LaunchOptions())).driver.relay.listen()
    with pytest.raises(InvalidStatus, match="404"):
        await connect(url[:-1], proxy=None)
    async with connect(url, proxy=None) as first:
        await first.send('{"id": 1, "method": "Browser.getVersion"}')
        assert "product" in await first.recv()
        with pytest.raises(OSError):
            await connect(url, proxy=None)


@pytest.mark.parametrize(
    ("command", "words"),
    [("Target.createTarget", "cannot open a tab"), ("Target.setAutoAttach", "Playwright.*cannot start")],
)
async def test_a_tab_or_a_driver_that_cannot_start_is_a_fault_of_the_set_up(
    chromium, monkeypatch, command, words
):
    (g,) = workers(chromium)
    await chromium.version()
    write = DevToolsConnection.write
    monkeypatch.setattr(
        DevToolsConnection, "write", lambda self, text: write(self, text.replace(command, "No.such"))
    )
    with pytest.raises(BrowserUnavailable, match=words):
        await g.own_tab.page()
    assert isinstance(g.own_tab.trouble, BrowserUnavailable)
    with pytest.raises(BrowserUnavailable, match=words):
        await chromium.try_out()
