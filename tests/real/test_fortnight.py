"""Fourteen nights of docs/guides/nights.md, from its crontab line, under libfaketime and with an empty environment."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psycopg

from tests.engine.alerts.receivers import Mailbox, text_of
from tests.engine.crawls.site import page, product
from tests.harness import REPOSITORY, until

RECIPE = (REPOSITORY / "docs/guides/nights.md").read_text()
GUIDA = Path(sys.executable).with_name("guida")
ORDERS_A_DAY = 70
FIRST_NIGHT = date.today() + timedelta(2)
KEY_EXPIRES, OFF, EDITED, KILLED = 2, (5, 6, 7), 10, 12
LIMITED = """daemon off; pid nginx.pid; error_log stderr crit; user root; events {}
http { limit_req_zone $binary_remote_addr zone=all:1m rate=20r/s; access_log %s;
  server { listen 127.0.0.1:%d; location / { limit_req zone=all; proxy_pass http://127.0.0.1:%d; } } }"""


class Payments(ThreadingHTTPServer):
    """It charges an order as often as it is asked to."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Charge)
        self.key, self.books, self.on_charge = "first-key-0001", Counter(), lambda: None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client is killed in mid-request."""


class _Charge(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, "{}")

    def do_POST(self):
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != f"Bearer {self.server.key}":
            return self._send(401, "this key has expired")
        self.server.books[order["id"]] += 1
        self.server.on_charge()
        return self._send(200, json.dumps({"receipt": f"r-{order['id']}"}))

    def _send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class Machine:
    def __init__(self, root):
        self.root, self._offset = root, 0
        [line] = re.findall(r"^\* \* \* \* \* (.*)", RECIPE, re.MULTILINE)
        self._tick = line.replace("/srv/shop/.venv/bin/guida", str(GUIDA)).replace("/srv/shop", str(root))

    def set_clock(self, night, hour, minute=0):
        day = FIRST_NIGHT + timedelta(night)
        self._offset = round(
            datetime(day.year, day.month, day.day, hour, minute, 1, tzinfo=UTC).timestamp() - time.time()
        )

    def cron(self):
        return subprocess.Popen(
            ["/bin/sh", "-c", self._tick], env=self._clock(), cwd="/", start_new_session=True
        )

    def type(self, command):
        argv = [GUIDA, *shlex.split(command)[1:]]
        return subprocess.run(argv, env=self._clock(), cwd=self.root, capture_output=True, text=True)

    def _clock(self):
        [library] = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
        faking = {"FAKETIME": f"{self._offset:+}", "FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}
        return faking | {"LD_PRELOAD": str(library), "TZ": "UTC"}


def follow(machine, mail, payments):
    """Types each command that a mail suggests. For an unknown order, it looks into the payment service's books."""
    charged = []
    for command in re.findall("`(guida .*?)`", text_of(mail).replace("\r", "").split("\n\n")[1]):
        if " failures " in command:
            listed = json.loads(machine.type(f"{command} --json").stdout)
            unknown = [one for one in listed if one["state"] == "unknown"]
            charged = [str(one["number"]) for one in unknown if payments.books[one["data"]["id"]]]
        elif " resolve " not in command or len(charged) != (0 if "NUMBER…" in command else len(unknown)):
            done = machine.type(command.replace("NUMBER…", " ".join(charged)))
            assert done.returncode == 0, (command, done.stderr)


def test_a_fortnight(project, postgres, serve, serve_folder, tmp_path_factory):
    shop, home, orders_url = (
        tmp_path_factory.mktemp("shop"),
        tmp_path_factory.mktemp("nginx"),
        postgres.new_database(),
    )
    (shop / "product").mkdir()
    (shop / "index.html").write_text(page("Shop", "/gone.html", *(f"/product/{n}.html" for n in range(6))))
    orders = [
        (night * 1000 + n, 100 + n, FIRST_NIGHT + timedelta(night - 1))
        for night in range(14)
        for n in range(ORDERS_A_DAY)
    ]
    with psycopg.connect(orders_url) as db:
        db.execute("CREATE TABLE orders (id INT, cents INT, day DATE)")
        db.cursor().executemany("INSERT INTO orders VALUES (%s, %s, %s)", orders)

    with closing(Payments()) as payments, closing(Mailbox()) as mailbox:

        def prepare(port):
            (home / "nginx.conf").write_text(LIMITED % (home / "access.log", port, payments.server_port))

        def write_env():
            mails = {f"{who.upper()}_MAIL": mailbox.url(f"{who}@shop.example") for who in ("ops", "sales")}
            values = mails | {"ORDERS_URL": orders_url, "PAY_KEY": payments.key}
            project.write(".env", "".join(f"{name}='{value}'\n" for name, value in values.items()))

        pay_url = serve("/usr/sbin/nginx", "-p", home, "-c", home / "nginx.conf", prepare=prepare)
        shop_url, machine = serve_folder(shop), Machine(project.root)
        for name, text in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", RECIPE, re.DOTALL):
            # On a busy machine, starting Apprise can take longer than a notifier's usual timeout.
            patient = text.replace("[notify.ops]", '[notify.ops]\ntimeout = "2m"')
            project.write(
                name,
                patient.replace("https://shop.example", shop_url).replace("https://pay.example", pay_url),
            )
        # As the guide says to do for a service behind nginx's limit_req.
        with (project.root / "schedules.toml").open("a") as schedules:
            schedules.write(f'[servers.payments]\nurl = "{pay_url}"\ninstances = 8\nrefusals = [503]\n')
        write_env()
        machine.set_clock(-1, 12)
        assert [machine.type(f"guida {one}").returncode for one in ("check", "notify test")] == [0, 0]
        assert machine.cron().wait() == 0 and len(mailbox.take("ops")) == 1
        charge, said = (project.root / "charge.py").read_text(), {}

        for night in (night for night in range(14) if night not in OFF):
            for n in range(6):
                (shop / f"product/{n}.html").write_text(product(f"Tea {n}", 10 + night * (n == 0)))
            payments.key = "second-key-0002" if night >= KEY_EXPIRES else payments.key
            if night == EDITED:
                project.write("charge.py", charge.replace("g.input,", "g.inptu,"))
            machine.set_clock(night, 2)
            tick = machine.cron()
            if night == KILLED:
                before = payments.books.total()
                payments.on_charge = lambda tick=tick, before=before: (
                    payments.books.total() == before + 30 and os.killpg(tick.pid, signal.SIGKILL)
                )
            tick.wait()
            for hour, minute in [(2, 5), (2, 6), (8, 0)]:
                machine.set_clock(night, hour, minute)
                assert machine.cron().wait() == ((night, minute) == (KILLED, 5))
            said[night] = mailbox.take("ops")

            machine.set_clock(night, 9)
            write_env()
            project.write("charge.py", charge)
            for mail in said[night]:
                print(f"Night {night}: {mail['Subject']}\n{text_of(mail)}")
                follow(machine, mail, payments)
            assert [mail["Subject"] for mail in mailbox.take("ops")] == [
                "guida: nightly has recovered"
            ] * len(said[night])

        causes = {
            KEY_EXPIRES: "answered 401: this key has expired",
            OFF[-1] + 1: "each of 3 times",
            EDITED: "charge.py:3: AttributeError",
            KILLED: "its process died",
        }
        assert {night: len(mails) for night, mails in said.items() if mails} == dict.fromkeys(causes, 1)
        assert all(cause in text_of(said[night][0]) for night, cause in causes.items())
        assert payments.books == {id: 1 for id, _, _ in orders}
        sent = sorted(next(mail.iter_attachments()).get_filename() for mail in mailbox.take("sales"))
        assert sent == [f"prices-{FIRST_NIGHT + timedelta(night)}.csv" for night in range(14)]
        until(lambda: '" 503 ' in (home / "access.log").read_text(), "a refusal of nginx's")
        story = json.loads(machine.type(f"guida find {KEY_EXPIRES * 1000} --json").stdout)["events"]
        assert [(one["state"], one.get("value")) for one in story] == [
            ("failed", None),
            ("succeeded", {"receipt": "r-2000"}),
        ]
        assert machine.type("guida report -o night.html").returncode == 0
