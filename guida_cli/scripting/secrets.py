"""Values that must not reach a log, an error or a snapshot."""

import json
import os
import re
from base64 import b64encode
from urllib.parse import quote, quote_plus, unquote, urlsplit

from guida_cli.scripting.errors import SetupError

MASK = "***"


class Secrets:
    """One for the process, since a script may keep a secret from one item to the next."""

    def __init__(self) -> None:
        self.spellings: list[str] = []

    def read(self, name: str) -> str:
        value = os.environ.get(name)
        if not value:
            raise SetupError(f"the secret {name} is not set; put it in guida's environment")
        self.add(value)
        return value

    def add(self, value: str) -> None:
        if value and value not in self.spellings:
            raw = value.encode(errors="surrogateescape")
            forms = {value, value.strip(), quote(raw, safe=""), quote(raw), quote_plus(raw)}
            forms |= {json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]}
            forms.add(b64encode(raw).decode())
            # The longest go first, so that one secret inside another does not leave the rest showing.
            self.spellings = sorted({*self.spellings, *forms} - {""}, key=len, reverse=True)

    def add_password_of(self, url: str | None) -> None:
        if url:
            parts = urlsplit(url if "//" in url else f"//{url}")
            for password in [parts.password or "", *re.findall(r"[?&]password=([^&]+)", url)]:
                self.add(password)
                self.add(unquote(password))

    def mask(self, text: str) -> str:
        for spelling in self.spellings:
            text = text.replace(spelling, MASK)
        return text
