"""What counts as an effect, against nginx's HTTP/2 and an app that works over a socket."""

import json
import subprocess
from collections import Counter

from tests.real.conftest import APPS, PYTHON

RECORDS = 4000
NGINX = """daemon off; pid nginx.pid; error_log stderr; user root; events {}
http { log_format paths $uri; keepalive_requests 100;
  server { listen 127.0.0.1:%d ssl http2; ssl_certificate cert; ssl_certificate_key key; access_log charged paths;
    location / { proxy_pass http://unix:%s; } }
  server { listen unix:%s; access_log off; return 201; } }"""
CERTIFICATE = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=a -addext subjectAltName=IP:127.0.0.1"


def test_no_post_is_unknown_or_doubled_when_nginx_retires_its_connections(project, serve, tmp_path_factory):
    home = tmp_path_factory.mktemp("nginx")
    subprocess.run([*CERTIFICATE.split(), "-out", "cert", "-keyout", "key"], cwd=home, check=True)

    def prepare(port):
        (home / "nginx.conf").write_text(NGINX % (port, home / "app", home / "app"))

    url = serve("/usr/sbin/nginx", "-p", home, "-c", home / "nginx.conf", prepare=prepare)
    post = f'await g.http.post(f"{url.replace("http", "https")}/{{g.input}}", json=[g.input])'
    code = f"async def main(g):\n    assert ({post}).ok\n    g.queue.commit()"
    project.pool("charge.py", code, concurrency=64, maxRetries=0, browser={"ca": str(home / "cert")})
    project.enqueue(range(RECORDS))
    assert project.drain()["done"] == RECORDS
    assert Counter((home / "charged").read_text().split()) == {f"/{n}": 1 for n in range(RECORDS)}


def test_a_click_in_nicegui_is_a_socket_message_that_a_dry_run_holds_back(project, serve):
    url = serve(PYTHON, APPS / "nicegui_app.py", "PORT") + "/?region=north&seconds=0"
    code = """
        async def main(g):
            await g.nav.navigate_to_url(g.input)
            await g.dom.wait_for_text(".answer", "north")
            await g.dom.click("text=Ask")
            await g.dom.wait_for_dom_stable()
            return await g.dom.extract_content(".answer")
    """
    assert project.run("ask.py", code, "--input", json.dumps(url)) == "total of"
    [run] = project.json("run", "ask.py", "--input", json.dumps(url), "--dry-run")["runs"]
    assert (run["status"], run["would"][-1]["values"]["method"]) == ("stopped", "MESSAGE")
