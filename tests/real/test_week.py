"""Seven nights of filing tickets in Roundup, by its REST API behind nginx with HTTP/2, while guida is killed.

One script serves a keyed dispatcher, a batch with no key, and a pool. Roundup's own database is the judge.
"""

import base64
import json
import os
import signal
import socket
import sqlite3
import ssl
import subprocess
from collections import Counter
from contextlib import closing, contextmanager
from http.client import HTTPSConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.engine.alerts.receivers import Webhook
from tests.harness import until
from tests.real.conftest import REAL
from tests.real.test_effects import CERTIFICATE
from tests.real.test_fortnight import Machine

ROUNDUP = REAL / "roundup/bin"
PASSWORD = "correct-horse"
A_NIGHT = 12
SENDERS = {"D": ("dispatch", "tickets"), "B": ("batch", "in-a-batch"), "Q": ("dead-letter", "queued")}
# The nights on which guida is killed while that sender is at work, and on which Roundup's database is locked.
KILLED, LOCKED = {1: "D", 2: "B", 4: "Q"}, 5
NOBODY_LOOKS = (2, 4)
REFUSED = "D-0-3"
NGINX = """daemon off; pid nginx.pid; error_log stderr crit; user root; events {}
http { log_format short '$server_protocol $request_method $status'; access_log access.log short; keepalive_requests 10;
  server { listen 127.0.0.1:%d ssl http2; ssl_certificate cert; ssl_certificate_key key;
    location = /status { stub_status; access_log off; }
    location / { proxy_pass %s; proxy_set_header Host $http_host; proxy_ignore_client_abort on;
                 proxy_read_timeout 8s; } } }"""
SCHEDULES = """
    [notify.ops]
    webhook = "{hook}"

    [tasks.nightly]
    daily = "02:00"
    steps = [["by-dispatch", "in-a-batch", "by-pool"]]

    [tasks.by-dispatch]
    dispatch = "tickets"
    input = {{ sender = "D" }}

    [dispatchers.tickets]
    producer = "pending.py"
    child = "file.py"
    key = "title"
    once = "ever"
    block = 2
    pause = "200ms"
    browser = {{ ca = "{cert}" }}

    [tasks.in-a-batch]
    input = {{ sender = "B" }}
    batch = {{ producer = "pending.py", consumer = "file.py", workers = 2, browser = {{ ca = "{cert}" }} }}

    [tasks.by-pool]
    steps = ["import", "drain"]

    [tasks.import]
    command = ["guida", "enqueue", "queued", "--file", "Q.json", "--key", "title"]

    [tasks.drain]
    drain = "queued"
"""
PENDING = """
    import json
    from pathlib import Path

    def main(g):
        rows = json.loads(Path(f"{g.input['sender']}.json").read_text())
        return [row for row in rows if not Path("filed", row["title"]).exists()]
"""
FILE = """
    from pathlib import Path

    async def main(g):
        headers = {"Authorization": g.secret("ROUNDUP"), "X-Requested-With": "rest"}
        headers |= {"Origin": "URL", "Referer": "URL/desk/"}
        answer = await g.http.post("URL/desk/rest/data/issue", json=g.input, headers=headers)
        if answer.status == 400:
            return g.queue.reject(answer.json()["error"]["msg"])
        if not answer.ok:
            raise RuntimeError(f"Roundup answered {answer.status}")
        Path("filed", g.input["title"]).touch()
        g.queue.commit()
"""


class Roundup:
    def __init__(self, serve, home):
        self._home, self.cert = home, home / "cert"
        subprocess.run(
            [*CERTIFICATE.split(), "-out", "cert", "-keyout", "key"],
            cwd=home,
            check=True,
            capture_output=True,
        )
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"https://127.0.0.1:{self._port}"
        settings = (
            f"tracker_web={self.url}/desk/,mail_domain=desk.test,mail_host=localhost,mail_debug=/dev/null"
        )
        # It checks the password on every request, which by default takes a second.
        settings += ",password_pbkdf2_default_rounds=1000"
        self._admin("install", "classic", "sqlite", settings)
        self._admin("initialise", PASSWORD)
        command = [ROUNDUP / "roundup-server", "-n", "127.0.0.1", "-p", "PORT", "-t", "thread"]
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", "nobody", home], check=True)
            command += ["-u", "nobody"]
        backend = serve(*command, f"desk={home}/desk", folder=home)
        (home / "nginx.conf").write_text(NGINX % (self._port, backend))
        serve("/usr/sbin/nginx", "-p", home, "-c", home / "nginx.conf", port=self._port)

    def _admin(self, *words):
        subprocess.run(
            [ROUNDUP / "roundup-admin", "-i", self._home / "desk", *words],
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def _database(self):
        return closing(sqlite3.connect(self._home / "desk/db/db", timeout=60))

    def tickets(self):
        with self._database() as db:
            return Counter(title for (title,) in db.execute("SELECT _title FROM _issue"))

    def answers(self):
        return Counter((self._home / "access.log").read_text().splitlines())

    @contextmanager
    def locked(self):
        with self._database() as db:
            db.execute("BEGIN IMMEDIATE")
            yield

    def is_idle(self):
        context = ssl.create_default_context(cafile=self.cert)
        with closing(HTTPSConnection("127.0.0.1", self._port, context=context)) as nginx:
            nginx.request("GET", "/status")
            return b"Writing: 1 " in nginx.getresponse().read()


@pytest.fixture
def roundup(serve):
    with TemporaryDirectory(prefix="guida-roundup-", ignore_cleanup_errors=True) as home:
        yield Roundup(serve, Path(home))


class Week:
    def __init__(self, project, roundup, hook):
        self.project, self.roundup, self.hook = project, roundup, hook
        self.machine, self.titles, self.resolved = Machine(project.root), [], Counter()
        project.write("schedules.toml", SCHEDULES.format(hook=hook.url, cert=roundup.cert))
        project.write("pending.py", PENDING)
        pool = {"queue": "queued", "concurrency": 2, "browser": {"ca": str(roundup.cert)}}
        project.pool("file.py", FILE.replace("URL", roundup.url), **pool)
        project.write(".env", f"ROUNDUP='Basic {base64.b64encode(f'admin:{PASSWORD}'.encode()).decode()}'")
        (project.root / "filed").mkdir()
        self.machine.set_clock(-1, 12)
        assert self.machine.cron().wait() == 0

    def night(self, night):
        """The lists only grow, and so bring every record that the script has not marked as filed."""
        for sender in SENDERS:
            self.titles += [f"{sender}-{night}-{number}" for number in range(A_NIGHT)]
            own = [title for title in self.titles if title[0] == sender]
            rows = [{"title": one, "priority": "bug"} for one in own]
            if (sender, night) == ("D", 0):
                rows[own.index(REFUSED)]["priority"] = "whenever"
            self.project.write(f"{sender}.json", json.dumps(rows))
        self.machine.set_clock(night, 2)
        tick = self.machine.cron()
        if night in KILLED:
            self.wait_for_tickets(f"{KILLED[night]}-{night}-")
            os.killpg(tick.pid, signal.SIGKILL)
        elif night == LOCKED:
            # The pool's, since the dispatcher may still be busy with the night that was killed.
            self.wait_for_tickets(f"Q-{night}-")
            # nginx gives up on the requests, which Roundup carries out once it can.
            with self.roundup.locked():
                until(lambda: self.roundup.answers()["HTTP/2.0 POST 504"], "nginx to give up")
        tick.wait()
        until(self.roundup.is_idle, "Roundup to finish")
        self.machine.set_clock(night, 2, 5)
        self.machine.cron().wait()

    def wait_for_tickets(self, prefix):
        until(lambda: sum(title.startswith(prefix) for title in self.roundup.tickets()) >= 3, "three tickets")

    def unknown(self):
        listings = {
            "D": "dispatch failures tickets",
            "B": "batch failures in-a-batch --unknown",
            "Q": "dead-letter list queued --unknown",
        }
        records = {sender: self.json(f"guida {listing} --json") for sender, listing in listings.items()}
        found = {one["data"]["title"]: ("--key", one["key"]) for one in records["Q"]}
        found |= {one["key"]: ("--key", one["key"]) for one in records["D"] if one["state"] == "unknown"}
        return found | {
            json.loads(one["record"])["title"]: (one["number"], "--run", one["runId"]) for one in records["B"]
        }

    def morning(self, night):
        """The operator looks each unknown record up in Roundup, says what is there, and goes on with the night."""
        self.machine.set_clock(night, 9)
        for title, which in self.unknown().items():
            (group, name), is_there = SENDERS[title[0]], title in self.roundup.tickets()
            result = "succeeded" if is_there else "failed"
            self.json(f"guida {group} resolve {name} {' '.join(map(str, which))} --as {result} --json")
            self.resolved[result] += 1
            if is_there:
                (self.project.root / "filed" / title).touch()
        self.json("guida dead-letter retry queued --all --json")
        self.machine.type("guida schedule run nightly --resume")

    def json(self, command):
        done = self.machine.type(command)
        assert done.returncode == 0, (command, done.stderr)
        return json.loads(done.stdout)

    def check(self):
        tickets, unknown = self.roundup.tickets(), self.unknown()
        assert [title for title, times in tickets.items() if times > 1] == []
        filed = {path.name for path in (self.project.root / "filed").iterdir()}
        assert tickets.keys() - unknown.keys() == filed - unknown.keys()
        health = {task["name"]: task["health"] for task in self.json("guida schedule list --json")}
        heard = self.hook.take()
        if unknown:
            assert health["nightly"] != "ok" and ("recovery", "nightly") not in heard
        return unknown


def test_a_week(project, roundup):
    with closing(Webhook()) as hook:
        week, slept_on = Week(project, roundup, hook), set()
        for night in range(7):
            week.night(night)
            unknown = week.check()
            print(f"Night {night}: {roundup.tickets().total()} tickets; unknown: {sorted(unknown)}")
            if night in NOBODY_LOOKS:
                slept_on |= unknown.keys()
            else:
                week.morning(night)
                week.check()
            if night == 0:
                [refused] = week.json("guida dispatch failures tickets --json")
                assert (refused["key"], refused["state"]) == (REFUSED, "rejected")
                assert "whenever" in refused["error"]
        assert roundup.tickets() == dict.fromkeys(week.titles, 1)
        assert week.check() == {}
        assert {task["health"] for task in week.json("guida schedule list --json")} == {"ok"}
        assert slept_on and week.resolved["succeeded"], (
            "no fault followed a ticket, so the week proves little"
        )
        assert all(line.startswith("HTTP/2.0") for line in roundup.answers())
