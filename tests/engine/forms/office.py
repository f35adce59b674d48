"""A small back office behind a sign-in. Like many, it keeps its "Saved" in the session for the next page."""

import secrets
from html import escape
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl

from tests.pages.chromium.site import Site

DOOR = """<h1>Sign in</h1>%s<form method=post action=/door><label>Password <input type=password name=password></label>
<label>Code <input name=code></label><button>Sign in</button></form>"""
FORM = """<style>.alert-success, .invalid-feedback { color: red }</style>
<form><input type=search aria-label=Search></form>
%s<form method=post action=/new><p><label>Invoice number * <input name=number maxlength=8 required></label>
<p><label>Amount <input name=amount type=number step=any min=0></label>%s
<p><label>Vendor <select name=vendor><option value="">--<option value=a>Acme<option value=z>Zeta</select></label>
<p><label>Due date <input name=due type=date></label><p><label><input type=checkbox name=paid> Paid</label>
<p><button name=more>Save and add another</button><button>Save</button></form>"""
LOGIN = """
await g.nav.navigateToUrl("URL/new");
await g.dom.fill("label=Password", g.secret("OFFICE_PASSWORD"));
await g.dom.fill("label=Code", g.totp("jbsw y3dp ehpk 3pxp ".repeat(2)));
await g.dom.click("text=Sign in");
await g.dom.waitForSelector("label=Invoice number");
"""


class Office(Site):
    def __init__(self):
        super().__init__()
        self.sessions = {}
        self.saved = []
        self.sign_ins = []
        self.status_when_signed_out = 200
        self.after_saving = lambda request, row: None
        self.route(self._door, "/door")
        self.new = self.route(self._new, "/new")
        self.route(self._list, "/list")

    def set_up(self, project, form=(), **pool):
        project.write("login.js", LOGIN.replace("URL", self.url))
        project.env["OFFICE_PASSWORD"] = "open sesame"
        fields = {"number": "label=Invoice number", "amount": "label=Amount", "vendor": "label=Vendor"}
        usual = {"url": self.new, "fields": fields, "submit": 'text="Save"', "read": {"reference": ".id"}}
        usual |= {"saved": ".alert-success", "rejected": ".invalid-feedback"}
        browser = {"login": "login.js", "signedOut": "input[type=password]"}
        project.pools({"queue": "q", "browser": browser, "form": usual | dict(form)} | pool)

    def _messages(self, request):
        """None if it is signed out."""
        ticket = SimpleCookie(request.headers.get("Cookie", "")).get("ticket")
        return self.sessions.get(ticket and ticket.value)

    def _door(self, request):
        self.sign_ins.append(sent := dict(parse_qsl(request.body.decode())))
        if sent["password"] == "once too often":
            return request.answer("<p class='alert alert-danger'>Too many failed login attempts.</p>")
        if sent["password"] != "open sesame":
            return request.answer(DOOR % "<p class=error>Wrong password</p>")
        self.sessions[ticket := secrets.token_hex(8)] = []
        return request.answer("", 303, headers={"Location": "/new", "Set-Cookie": f"ticket={ticket}"})

    def _new(self, request):
        if (messages := self._messages(request)) is None:
            return request.answer(DOOR % "", self.status_when_signed_out)
        if request.command == "GET":
            return request.answer(FORM % (_taken(messages), ""))
        row = dict(parse_qsl(request.body.decode()))
        if row.get("amount") == "13":
            return request.answer(FORM % ("", "<span class=invalid-feedback>Unlucky</span>"), 422)
        self.saved.append(row)
        messages.append(f"<p class=alert-success>Saved as <b class=id>R-{escape(row['number'])}</b>")
        return self.after_saving(request, row) or request.answer("", 303, headers={"Location": "/list"})

    def _list(self, request):
        request.pause(0.02)
        messages = self._messages(request)
        request.answer(DOOR % "" if messages is None else f"<h1>Invoices</h1>{_taken(messages)}")


def _taken(messages):
    shown, messages[:] = "".join(messages), []
    return shown
