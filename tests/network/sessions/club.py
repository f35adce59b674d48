"""A site that knows its members by a cookie."""

import secrets
from http.cookies import SimpleCookie

from guida_cli.operations import sessions
from tests.pages.chromium.site import Site

FORM = """<title>Door</title>
<form action="/enter"><input name="who" autofocus></form>
<script>onload = () => requestAnimationFrame(() => fetch("/shown"))</script>"""
WELCOME = "<title>Welcome</title><script>localStorage.badge = 'gold'; fetch('/welcomed')</script>"


def cookie(name, value, **fields):
    usual = {"domain": "127.0.0.1", "path": "/", "expires": -1, "httpOnly": True, "secure": False}
    return {"name": name, "value": value, "sameSite": "Lax"} | usual | fields


class Club(Site):
    def __init__(self):
        super().__init__()
        self.members = {}
        self.door = self.page(FORM, path="/door")
        self.route(self._enter, "/enter")
        self.me = self.route(lambda request: request.answer(f"<p>{self._who(request)}</p>"), "/me")
        self.rotate = self.route(self._rotate, "/rotate")

    def admit(self, who):
        ticket = secrets.token_hex(8)
        self.members[ticket] = who
        return ticket

    def sign_in(self, project, who):
        """What `guida login club` leaves behind."""
        storage = [{"origin": self.url, "localStorage": [{"name": "badge", "value": "gold"}]}]
        state = {"cookies": [cookie("ticket", self.admit(who))], "origins": storage}
        sessions.save(project.workspace, "club", state)

    def _ticket(self, request):
        sent = SimpleCookie(request.headers.get("Cookie", "")).get("ticket")
        return sent and sent.value

    def _who(self, request):
        return self.members.get(self._ticket(request), "nobody")

    def _enter(self, request):
        ticket = self.admit(request.path.partition("who=")[2])
        request.answer(WELCOME, headers={"Set-Cookie": f"ticket={ticket}; Path=/; HttpOnly"})

    def _rotate(self, request):
        """The old ticket stops working."""
        who = self.members.pop(self._ticket(request), "nobody")
        request.answer(f"<p>{who}</p>", headers={"Set-Cookie": f"ticket={self.admit(who)}; Path=/; HttpOnly"})
