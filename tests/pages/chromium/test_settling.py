import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")

PRELUDE = """<h1>loading</h1><p id=clock></p><script>
const show = text => document.querySelector('h1').textContent = text;
const sleep = ms => new Promise(done => setTimeout(done, ms));
const tick = () => clock.textContent = Date.now();
const text = url => fetch(url).then(response => response.text());
</script>"""

LATE = {
    "fetch": "text('/slow').then(show)",
    "fetch after fetch": "text('/slow').then(() => text('/slow')).then(show)",
    "fetch that fails": "fetch('/drop').catch(() => show('done'))",
    "slow body": "text('/stream').then(show)",
    "streamed body": """fetch('/stream').then(async response => {
        let all = '';
        for await (const part of response.body.pipeThrough(new TextDecoderStream())) all += part;
        show(all) })""",
    "xhr": "x = new XMLHttpRequest; x.open('GET', '/slow'); x.onload = () => show(x.response); x.send()",
    "xhr used twice": """x = new XMLHttpRequest; x.open('GET', '/slow'); x.send();
        x.onload = () => { x.onload = () => show(x.response); x.open('GET', '/stream'); x.send() }""",
    "timer": "setTimeout(show, 800, 'done')",
    "timer of a second": "setTimeout(show, 1000, 'done')",
    "fetch after a second": "setTimeout(() => text('/slow').then(show), 1000)",
    "timer as text": "setTimeout('show(`done`)', 200)",
    "chain of timers": "setTimeout(() => setTimeout(() => setTimeout(show, 300, 'done'), 300), 300)",
    "chain of sleeps": "(async () => { for (let n = 0; n < 4; n++) await sleep(200); show('done') })()",
    "countdown": "(function step(n) { show(n || 'done'); if (n) setTimeout(step, 100, n - 1) })(4)",
    "interval that waits": "n = 0; i = setInterval(() => ++n > 4 && (clearInterval(i), show('done')), 50)",
    "list that grows": """(function add(n) {
        clock.append(document.createElement('br')); n ? setTimeout(add, 100, n - 1) : show('done') })(20)""",
    "frames": "(function frame(n) { n ? requestAnimationFrame(() => frame(n - 1)) : show('done') })(10)",
    "idle callback": "requestIdleCallback(() => show('done'))",
    "sliced work": """const { port1, port2 } = new MessageChannel; let n = 0;
        port1.onmessage = () => ++n < 2000 ? port2.postMessage(0) : show('done');
        onload = () => port2.postMessage(0)""",
    "observer": "onload = () => new IntersectionObserver(() => text('/slow').then(show)).observe(clock)",
    "image": "sleep(50).then(() => clock.innerHTML = '<img src=/slow onerror=show(`done`)>')",
    "worker": "new Worker('/worker.js').onmessage = event => show(event.data)",
    "import": "onload = () => import('/module.js').then(module => show(module.title))",
    "import of imports": "sleep(50).then(() => import('/outer.js')).then(module => show(module.title))",
    "import that fails": "sleep(50).then(() => import('/missing.js')).catch(() => show('done'))",
    "injected script": """sleep(50).then(() =>
        document.head.append(Object.assign(document.createElement('script'), { src: '/script.js' })))""",
    "redirect": "location.replace('/final')",
    "redirect on load": "onload = () => location = '/final'",
    "redirect by timer": "setTimeout(() => location = '/final', 200)",
    "form sent by script": """sleep(50).then(() => document.body.appendChild(
        Object.assign(document.createElement('form'), { action: '/final', method: 'post' })).submit())""",
    "meta refresh": "document.write('<meta http-equiv=Refresh content=\"1; url=/final\">')",
    "first event of a stream": "new EventSource('/events').onmessage = event => show(event.data)",
}
ENDLESS = {
    "event stream": "new EventSource('/events')",
    "fetched event stream": "fetch('/events').then(response => response.body.pipeTo(new WritableStream))",
    "interval clock": "setInterval(tick, 1000); setInterval(tick, 20)",
    "chained clock": "(function again() { tick(); setTimeout(again, 50) })()",
    "clock on the second": "(function again() { tick(); setTimeout(again, 1000 - Date.now() % 1000) })()",
    "sleeping clock": """(async () => {
        for (;;) { clock.innerHTML = `<b>${Date.now()}</b>`; await sleep(99) } })()""",
    "animation": "(function frame(t) { clock.style.left = t + 'px'; requestAnimationFrame(frame) })(0)",
    "overlapping polls": "setInterval(() => text('/slow?' + Date.now()).then(tick), 100)",
    "chained polls": "(async () => { for (;;) { await text('/slow?' + Date.now()); await sleep(100) } })()",
    "back-to-back polls": "(async () => { for (;;) await text('/slow') })()",
    "long timers": "setTimeout(show, 5000, 'late'); setInterval(show, 30000, 'late')",
    "cleared timer": "setInterval(() => { clearTimeout(window.t); t = setTimeout(show, 900, 'late') }, 100)",
    "reload in a minute": "document.write('<meta http-equiv=refresh content=60>')",
}


@pytest.fixture(autouse=True)
def resources(site):
    def stream(request):
        request.begin()
        for part in ("do", "ne"):
            request.write(part)
            request.pause(0.15)

    def events(request):
        request.begin(kind="text/event-stream")
        request.pause(0.05)
        while not site.closing.is_set():
            request.write("data: done\n\n")
            request.pause(0.1)

    script = {"kind": "text/javascript", "delay": 0.3}
    site.page("done", path="/slow", delay=0.2)
    site.page("export const title = 'done'", path="/module.js", **script)
    site.page("export * from '/module.js'", path="/outer.js", **script)
    site.page("show('done')", path="/script.js", **script)
    site.page(f"{PRELUDE}<script>text('/slow').then(show)</script>", path="/final", delay=0.2)
    site.page("postMessage('done')", path="/worker.js", kind="text/javascript")
    site.route(stream, "/stream")
    site.route(events, "/events")
    site.route(lambda request: request.drop(), "/drop")


@pytest.mark.parametrize("how", LATE)
async def test_the_wait_ends_with_the_final_content(g, site, how):
    assert await g.title(site.page(f"{PRELUDE}<script>{LATE[how]}</script>")) == "done"


@pytest.mark.parametrize("what", ENDLESS)
async def test_endless_activity_does_not_hold_the_wait_up(g, site, what):
    assert await g.title(site.page(f"{PRELUDE}<script>{ENDLESS[what]}; {LATE['fetch']}</script>")) == "done"


async def test_a_refresh_header_is_followed(g, site):
    assert await g.title(site.page(PRELUDE, headers={"Refresh": "1; url=/final"})) == "done"


@pytest.mark.parametrize("script", ["fetch('/never')", "setInterval(() => clock.append('more'), 50)"])
async def test_a_page_that_never_rests_is_reported(g, site, script):
    site.route(lambda request: request.pause(), "/never")
    url = site.page(f"{PRELUDE}<script>{script}</script>")
    await g.nav.navigate_to_url(url)
    assert not (await g.dom.wait_for_dom_stable(timeout=700)).stable
    assert g.unstable == [url]
    assert await g.dom.extract_content("h1") == "loading"


@pytest.mark.parametrize(
    "control",
    [
        "<a href=/final>go</a>",
        "<form action=/final method=post><button>go</button></form>",
        "<button onclick=\"setTimeout(() => location = '/final', 100)\">go</button>",
        "<button onclick=\"history.pushState(0, '', '/next'); text('/slow').then(show)\">go</button>",
    ],
)
async def test_the_page_after_a_click_is_the_one_read(g, site, control):
    await g.title(site.page(PRELUDE + control))
    await g.dom.click("a, button")
    assert await g.title() == "done"


async def test_each_click_of_the_same_button_is_waited_for(g, site):
    await g.title(
        site.page(f'{PRELUDE}<button onclick="setTimeout(() => show(++this.value), 400)">+</button>')
    )
    for count in "123":
        await g.dom.click("button")
        assert await g.title() == count


async def test_content_that_loads_on_scrolling_is_waited_for(g, site):
    script = "onscroll = () => text('/slow').then(show)"
    await g.title(site.page(f"{PRELUDE}<div style='height: 5000px'></div><script>{script}</script>"))
    await g.dom.scroll()
    assert await g.title() == "done"
