"""What a new user does with an installed guida."""

import json
import os
import pwd
import subprocess
from contextlib import closing
from pathlib import Path
from tempfile import mkdtemp

from tests.engine.crawls.site import Site, page

REPOSITORY = Path(__file__).parents[2]
# The sandbox shows in a renderer's command line, and in the filter on its system calls.
SANDBOXED = """
import contextlib, pathlib

async def main(g):
    await g.nav.navigate_to_url(g.input)
    renderers = []
    for process in pathlib.Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            words, status = ((process / name).read_text() for name in ("cmdline", "status"))
            if "--type=renderer" in words and f"Uid:\\t{pathlib.Path().stat().st_uid}\\t" in status:
                renderers.append("--no-sandbox" not in words and "Seccomp:\\t2" in status)
    return bool(renderers) and all(renderers)
"""
TASK = """[tasks.a]
cron = "0 2 * * 1"
process = "a.js"
input = { day = "${today()}" }
"""


def run(*command, cwd=REPOSITORY, **options):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=900, **options)
    said = done.stdout[-2000:] + done.stderr[-3000:]
    assert not done.returncode, f"{command} exited with {done.returncode}:\n{said}"
    return done.stdout or done.stderr


def try_out(environment, folder):
    home, user = Path(mkdtemp(dir=folder)), {}
    if not os.geteuid():
        nobody = pwd.getpwnam("nobody")
        os.chown(home, nobody.pw_uid, nobody.pw_gid)
        user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    env = {"HOME": str(home if user else Path.home()), "PATH": "/usr/bin:/bin"}
    use(lambda *words: run(environment / "bin/guida", *words, cwd=home, env=env, **user), home)
    others = "import guida_cli.console.app, guida_cli.mcp.server, guida_cli.store.postgres.postgres"
    run(environment / "bin/python", "-c", others, cwd=home)


def use(guida, home):
    """`guida` runs a command in `home`."""
    guida("demo")
    with closing(Site()) as site:
        site.pages = {"/": page("Home", "/a"), "/a": page("Thé", body="<p>Green")}
        for render in ("browser", "http"):
            guida("crawl", site.url, "--render", render, "--throttle", "0", "-o", f"{render}.xlsx")
            guida("enqueue", render, "--file", f"{render}.xlsx")
            items = json.loads(guida("queue", "peek", render, "--json"))
            assert [item["data"]["markdown"] for item in items] == ["# Home", "# Thé\n\nGreen"], items
        (home / "sandbox.py").write_text(SANDBOXED)
        assert json.loads(guida("run", "sandbox.py", "--input", json.dumps(site.url), "--json")), "no sandbox"
    (home / "schedules.toml").write_text(TASK)
    (home / "a.js").write_text("function main() { g.log(g.input.day); }")
    guida("schedule", "run", "a")
    guida("metrics")
    assert "<bool>" not in guida("workers", "start", "--help")
