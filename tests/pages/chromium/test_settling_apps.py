"""Waits on pages whose work goes on in iframes and workers, behind sockets and streams, or under a spinner."""

import asyncio
import threading
from contextlib import suppress

import pytest
import pytest_asyncio
from websockets import ConnectionClosed
from websockets.asyncio.server import serve

from tests.pages.chromium.test_settling import PRELUDE

pytestmark = pytest.mark.asyncio(loop_scope="module")

SOCKET = "ws = new WebSocket('SOCKET'); ws.onmessage = ({ data }) => data == 'done' && show(data);"
SPIN = "clock.animate({ rotate: '1turn' }, { duration: 999, iterations: Infinity });"
LATE = {
    "busy worker": "w = new Worker('/sums.js'); w.onmessage = ({ data }) => data ? show(data) : w.postMessage(1)",
    "worker that fetches": "new Worker('/fetches.js').onmessage = ({ data }) => show(data)",
    "iframe": "onmessage = ({ data }) => text(data).then(show); clock.innerHTML = '<iframe src=/frame>'",
    "iframe of another site": "onmessage = (m) => text(m.data).then(show); clock.innerHTML = '<iframe src=FAR/frame>'",
    "socket's answer": f"{SOCKET} ws.onopen = () => ws.send('0.1 ping 0.6 done')",
    "second of two answers": f"{SOCKET} ws.onopen = () => {{ ws.send('0 one'); ws.send('0.8 done') }}",
    "state on the app": f"""{SOCKET} ws.onopen = () => ws.send('0 begun 0.8 done');
        Object.assign(document.body.style, {{ height: '100vh' }}); document.body.dataset.state = 'running';
        ws.addEventListener('message', (m) => m.data == 'done' && delete document.body.dataset.state)""",
    "stream's answer": """new EventSource('/answers').addEventListener('result', ({ data }) => show(data));
        fetch('/ask', { method: 'POST' })""",
    "stream that answers a POST": """fetch('/tokens', { method: 'POST' }).then(async ({ body }) => {
        for await (const _ of body); show('done') })""",
    "worker that is slow to come": "new Worker('/late.js', { type: 'module' }).onmessage = (m) => show(m.data)",
    "shared worker": "new SharedWorker('/shared.js').port.onmessage = (m) => show(m.data)",
    "iframe that comes late": "sleep(9).then(() => clock.innerHTML = '<iframe src=FAR/slow onload=show(`done`)>')",
    "database": """indexedDB.open('db' + Math.random()).onupgradeneeded = ({ target }) => {
        const store = target.result.createObjectStore('s');
        (function put(n) { store.put(n, n).onsuccess = () => n ? put(n - 1) : show('done') })(500) }""",
    "key derivation": """const { subtle } = crypto, salt = new Uint8Array(9);
        subtle.importKey('raw', salt, 'PBKDF2', false, ['deriveBits']).then((key) =>
            subtle.deriveBits({ name: 'PBKDF2', salt, iterations: 9e5, hash: 'SHA-256' }, key, 8))
            .then(() => show('done'))""",
    "stylesheet": """onload = () => document.head.append(Object.assign(document.createElement('link'),
        { rel: 'stylesheet', href: '/late.css', onload: () => show('done') }))""",
    "loose image": "sleep(9).then(() => Object.assign(new Image, { src: '/slow', onerror: () => show('done') }))",
    "animation": "clock.animate({ opacity: 0 }, 300).finished.then(() => show('done'))",
    "counter": "n = 10; i = setInterval(() => ++n < 50 ? show(n) : (clearInterval(i), show('done')), 20)",
    "the same request thrice": "(async () => { for (const _ of 'abc') await text('/late.js'); show('done') })()",
    "aria-busy": "clock.ariaBusy = true; setTimeout(() => { clock.ariaBusy = false; show('done') }, 1700)",
    "spinner": f"clock.className = 'my-spinner'; tick(); {SPIN} sleep(1700).then(() => (clock.remove(), show('done')))",
    "loading text": "show('Loading prices…'); setTimeout(show, 1700, 'done')",
}
AT_REST = {
    "silent socket": SOCKET,
    "heartbeats": f"{SOCKET} ws.onopen = () => setInterval(() => ws.send('ping'), 50)",
    "ticker": f"{SOCKET} ws.onmessage = tick; ws.onopen = () => ws.send('ping' + ' 0.05 price'.repeat(15))",
    "spinner that nothing can stop": f"clock.className = 'spinner'; tick(); {SPIN}",
    "refused and lazy iframes": """document.write(
        '<iframe src=FAR/denied></iframe><p style=height:99in></p><iframe loading=lazy src=/slow></iframe>')""",
    "mere words": "clock.className = 'lazyloaded progress'; clock.append('Running'); setInterval(() => {}, 5000)",
    "idle or broken parts": "new Worker('/sums.js'); new Worker('/none.js'); clock.innerHTML = '<iframe src=/none>'",
}


@pytest_asyncio.fixture(loop_scope="module")
async def page(site):
    """The socket takes a message as a script: it pauses for each number, and sends each other word."""

    async def obey(socket, message):
        with suppress(ConnectionClosed):
            for word in message.split():
                await (asyncio.sleep(float(word)) if word[0].isdigit() else socket.send(word))

    async def talk(socket):
        with suppress(ConnectionClosed):
            async for message in socket:
                replies.append(asyncio.create_task(obey(socket, message)))

    def stream(*parts, after=None):
        def answer(request):
            request.begin(kind="text/event-stream")
            if after:
                after.wait(5)
            for part in parts:
                request.pause(0.7)
                request.write(part)
            request.pause(None if after else 0)

        return answer

    replies, asked, script = [], threading.Event(), {"kind": "text/javascript"}
    site.page("done", path="/slow", delay=0.2)
    sums = "postMessage(0); onmessage = () => { for (t = Date.now(); Date.now() < t + 700; ); postMessage('done') }"
    site.page("postMessage('done')", path="/late.js", delay=0.85, **script)
    site.page("", path="/late.css", delay=0.3, kind="text/css")
    site.page(
        "onconnect = ({ ports }) => setTimeout(() => ports[0].postMessage('done'), 300)",
        path="/shared.js",
        **script,
    )
    site.page("", path="/denied", headers={"X-Frame-Options": "DENY"})
    site.page(sums, path="/sums.js", **script)
    site.page(
        "postMessage(0); setTimeout(() => fetch('/slow').then((r) => r.text()).then(postMessage), 600)",
        path="/fetches.js",
        **script,
    )
    site.page("<script>fetch('/slow').then(() => parent.postMessage('/slow', '*'))</script>", path="/frame")
    site.route(stream("event: result\ndata: done\n\n", after=asked), "/answers")
    site.route(stream("data: a\n\n", "data: b\n\n"), "/tokens")
    site.route(lambda request: (asked.set(), request.answer("", 202)), "/ask")
    async with serve(talk, "127.0.0.1", 0, close_timeout=0) as server:
        socket = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        far = site.url.replace("127.0.0.1", "localhost")
        yield lambda code: site.page(
            f"{PRELUDE}<script>show(''); {code.replace('SOCKET', socket).replace('FAR', far)}</script>"
        )
        for reply in replies:
            reply.cancel()


@pytest.mark.parametrize("how", LATE)
async def test_the_wait_ends_with_the_final_content(g, page, how):
    assert await g.title(page(LATE[how])) == "done"


@pytest.mark.parametrize("what", AT_REST)
async def test_a_page_at_rest_is_stable(g, page, what):
    await g.nav.navigate_to_url(page(AT_REST[what]))
    assert (await g.dom.wait_for_dom_stable(timeout=3000)).stable


@pytest.mark.parametrize("receipt", ["", "button.disabled = data != 'done'"])
async def test_a_receipt_for_a_click_is_not_taken_for_its_answer(g, page, receipt):
    button = "button = clock.appendChild(document.createElement('button')); onclick = () => ws.send('got 0.8 done');"
    await g.title(page(f"{SOCKET} {button} ws.addEventListener('message', ({{ data }}) => {{ {receipt} }})"))
    await g.dom.click("button")
    assert await g.title() == "done"


@pytest.mark.parametrize(
    "polling",
    [
        "(async () => { for (const _ of 'ab') { await sleep(950); await text('/slow') } show('done') })()",
        "n = 0; i = setInterval(() => text('/slow').then(() => ++n > 1 && (clearInterval(i), show('done'))), 950)",
    ],
)
async def test_polling_that_a_click_has_started_is_waited_out(g, page, polling):
    await g.title(
        page(f"tick(); setInterval(() => text('/slow?old'), 2000); onclick = () => {{ {polling} }}")
    )
    await g.dom.click("p")
    assert await g.title() == "done"


@pytest.mark.parametrize("code", [f"{SOCKET} ws.onopen = () => ws.send('999')", "clock.ariaBusy = true"])
async def test_where_it_cannot_tell_it_does_not_say_stable(g, page, code):
    await g.nav.navigate_to_url(page(code))
    assert not (await g.dom.wait_for_dom_stable(timeout=1200)).stable
