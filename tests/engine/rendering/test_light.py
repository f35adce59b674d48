import psutil
import pytest

from tests.engine.crawls.site import page, redirect
from tests.engine.rendering.conftest import SCRIPT
from tests.harness import is_alive, until

READ = """
async def main(g):
    await g.nav.navigate_to_url(g.input["url"])
    stable = (await g.dom.wait_for_dom_stable()).stable
    found = await g.dom.extract_content("#out"), await g.nav.current_url(), stable
    g.store.put("out", g.input["url"], found)
    g.queue.commit()
"""
READ_JS = """
async function main() {
  await g.nav.navigateToUrl(g.input.url);
  const { stable } = await g.dom.waitForDomStable();
  g.store.put("out", g.input.url, [await g.dom.extractContent("#out"), await g.nav.currentUrl(), stable]);
  g.queue.commit();
}
"""
PROGRAMS = {
    "timer": "setTimeout(() => show('done'), 300)",
    "chain": "fetch('/data').then(r => r.text()).then(t => setTimeout(() => fetch('/data').then(() => show(t)), 50))",
    "xhr": "x = new XMLHttpRequest(); x.open('POST', '/data'); x.onload = () => show(x.responseText); x.send('a')",
    "import": "import('/module.js').then(m => show(m.word))",
    "injected": "document.head.append(Object.assign(document.createElement('script'), {src: '/late.js'}))",
    "redirected": "fetch('/moved').then(r => r.text()).then(show)",
    "leaves": "location.href = '/hop'",
    "leaves-later": "setTimeout(() => location.replace('/target'), 100)",
    "route": "history.pushState(null, '', '/target'); show('done')",
    "clock": "setInterval(() => document.title = Date.now(), 1000); show('done')",
    "frames": "requestAnimationFrame(() => requestAnimationFrame(() => show('done')))",
    "shadow": "out.attachShadow({mode: 'open'}).innerHTML = '<p>done</p>'",
    "hostile": "Array.prototype.map = JSON.stringify = null; show('done')",
    "throws": "show('done'); nope()",
    "dialog": "alert(1); show('done')",
    "long-timer": "show('Loading…'); setTimeout(() => show('done'), 1800)",
}


def app(program):
    return page(
        "App", body=f"<div id=out></div><script>var show = t => {{out.textContent = t}}; {program}</script>"
    )


def light(project, script=READ, name="a.py", browser=None, **fields):
    project.pool(name, script, browser={"render": "light"} | (browser or {}), maxRetries=0, **fields)


def lightpandas_of(process):
    return [one for one in psutil.Process(process.pid).children(recursive=True) if "serve" in one.cmdline()]


@pytest.mark.parametrize(
    ("name", "script"), [("a.py", READ), ("a.js", READ_JS)], ids=["python", "javascript"]
)
def test_pages_that_fill_themselves_in(project, site, name, script):
    site.pages = {f"/{name}": app(program) for name, program in PROGRAMS.items()} | {
        "/data": "done",
        "/moved": redirect("/data"),
        "/hop": redirect("/target"),
        "/target": page("Target", body="<p id=out>done"),
        "/module.js": (200, "export const word = 'done'", SCRIPT),
        "/late.js": (200, "show('done')", SCRIPT),
        "/latin.js": (200, "show('döne'.replace('\\xf6', 'o'))".encode("latin-1"), SCRIPT),
        "/old": (200, app("</script><script src=/latin.js>"), {"Content-Type": "text/html; charset=latin1"}),
        "/refresh": "<meta http-equiv=refresh content='0; url=/target'>",
        "/latin": (
            200,
            app("show('d\xf6ne'.replace('ö', 'o'))").encode("latin-1"),
            {"Content-Type": "text/html; charset=latin1"},
        ),
    }
    light(project, script, name, concurrency=3)
    names = [*PROGRAMS, "refresh", "latin", "old"]
    project.enqueue([{"url": f"{site.url}/{name}"} for name in names])
    project.drain()
    ends = dict.fromkeys(["leaves", "leaves-later", "route", "refresh"], "target")
    assert project.results() == {
        f"{site.url}/{name}": ["done", f"{site.url}/{ends.get(name, name)}", True] for name in names
    }


def test_what_it_cannot_do_fails_or_is_called_unstable(project, site):
    site.pages = {
        "/socket": app("new WebSocket('ws://127.0.0.1:1/').onmessage = e => show(e.data)"),
        "/worker": app("new Worker('/w.js')"),
        "/file": (200, "a,b", {"Content-Type": "text/csv"}),
        "/feed": (200, "<a><b id='out'>x</b></a>", {"Content-Type": "text/xml"}),
    }
    light(project)
    project.enqueue([{"url": f"{site.url}/{name}"} for name in ("socket", "worker", "file", "gone", "feed")])
    assert project.drain(code=1)["queues"][0]["unstable"] == 2
    assert project.results()[f"{site.url}/feed"][0] == "x"
    errors = {one["data"]["url"].removeprefix(site.url): one["lastError"] for one in project.dead()}
    assert "404 Not Found" in errors.pop("/gone") and "it is a download" in errors.pop("/file") and not errors

    light(project, READ.replace("    g.queue", "    await g.dom.click('a')\n    g.queue"))
    project.enqueue([{"url": f"{site.url}/socket"}])
    said = project.guida("workers", "start", "--drain", code=2).stderr
    assert 'g.dom.click needs a browser, and this script runs with "render": "light"' in " ".join(
        said.split()
    )


def test_a_page_has_the_pools_identity_and_reads_no_other_origin(project, site, other_site):
    program = f"""
    document.cookie = "mine=1"; document.cookie = "secret=forged";
    const read = (path, options) => fetch(path, options).then(r => r.text(), () => "refused");
    Promise.all([
        document.cookie, read("/data"), read("/ads"), read("{other_site.url}/private"), read("{other_site.url}/public"),
        read("{other_site.url}/delete", {{method: "POST", headers: {{"X-Sure": "yes"}}}}), read("/out"),
    ]).then(all => show(all.slice(1).join(" ") + (all[0].includes("s3") ? " leaked" : "")))"""
    site.pages = {
        "/": (200, app(program), {"Set-Cookie": "secret=s3; HttpOnly"}),
        "/data": "own",
        "/ads": "ad",
        "/out": redirect(f"{other_site.url}/private"),
    }
    other_site.pages = {
        "/private": "private",
        "/delete": "",
        "/public": (200, "public", {"Access-Control-Allow-Origin": "*"}),
    }
    light(project, browser={"headers": {"X-Key": "k"}, "userAgent": "Mozilla/5.0 mine", "block": ["/ads"]})
    project.enqueue([{"url": f"{site.url}/"}])
    project.drain()
    assert project.results()[f"{site.url}/"][0] == "own refused refused public refused refused"
    sent = site.headers["/data"]
    assert (sent["X-Key"], sent["User-Agent"], sent["Cookie"]) == (
        "k",
        "Mozilla/5.0 mine",
        "secret=s3; mine=1",
    )
    assert "/ads" not in site.hits() and not other_site.headers["/public"]["X-Key"]
    assert other_site.headers["/delete"]["Access-Control-Request-Method"] == "POST"


@pytest.mark.parametrize(("isolation", "seen"), [("shared", ["", "1 a=1"]), ("item", ["", ""])])
def test_isolation(project, site, isolation, seen):
    program = (
        "show((localStorage.a ?? '') + ' ' + document.cookie); localStorage.a = 1; document.cookie = 'a=1'"
    )
    site.otherwise = lambda path: app(program)
    light(project, browser={"isolation": isolation})
    project.enqueue([{"url": f"{site.url}/{n}"} for n in range(2)])
    project.drain()
    assert [one[0] for one in project.results().values()] == seen


@pytest.mark.long
def test_a_page_that_spins_fails_alone(project, site):
    site.pages = {
        "/now": app("for (;;);"),
        "/later": app("show('ok'); setTimeout(() => { for (;;); }, 1700)"),
    }
    site.otherwise = lambda path: app("show('ok')")
    script = READ.replace(
        "    g.queue", "    await asyncio.sleep(2 * g.input['url'].endswith('later'))\n    g.queue"
    )
    light(project, f"import asyncio\n{script}", timeout="3s")
    project.enqueue([{"url": f"{site.url}/{name}"} for name in ("now", "1", "later", "2")])
    assert project.drain(code=1)["done"] == 3
    assert [one["data"]["url"] for one in project.dead()] == [f"{site.url}/now"]


def test_a_crash_costs_no_attempt_and_nothing_outlives_guida(project, site):
    site.otherwise = lambda path: app("setTimeout(() => show('ok'), 1400)")
    light(project)
    project.enqueue([{"url": f"{site.url}/1"}])
    process = project.start("workers", "start")
    [first] = until(lambda: lightpandas_of(process))
    assert first.environ()["LIGHTPANDA_DISABLE_TELEMETRY"] == "true"
    until(lambda: len(first.net_connections("unix")) > 1)
    first.kill()
    assert until(project.results)[f"{site.url}/1"][0] == "ok"
    [second] = lightpandas_of(process)
    process.kill()
    until(lambda: not is_alive(second))


@pytest.mark.parametrize(
    ("program", "said"),
    [("missing", "GUIDA_LIGHTPANDA names"), ("broken", "Lightpanda cannot start: GLIBC_2.38 not found")],
)
def test_a_lightpanda_that_does_not_run_is_named(project, site, program, said):
    project.write("broken", "#!/bin/sh\necho GLIBC_2.38 not found >&2; exit 1").chmod(0o755)
    project.env["GUIDA_LIGHTPANDA"] = str(project.root / program)
    site.pages = {"/": app("")}
    light(project)
    project.enqueue([{"url": f"{site.url}/"}])
    assert said in " ".join(project.guida("workers", "start", "--drain", code=2).stderr.split())
    assert project.counts().eligible == 1
