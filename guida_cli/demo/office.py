"""The shop's back office: a sign-in, and a form that sets a product's price. No page of the shop links to it."""

import re
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from http.cookies import SimpleCookie

from guida_cli.demo import shop_pages
from guida_cli.demo.products import PRODUCTS, Product

PATH = "/office"
PASSWORD = "practice"
_SIGN_IN = f"""<h1>Sign in</h1><p>The password is “{PASSWORD}”.</p><form method="post">
<label>Password <input id="password" name="password" type="password"></label> <button>Enter</button></form>"""
_OPTIONS = "".join(f"<option>{product.name}</option>" for product in PRODUCTS)
_PRICES = f"""<h1>Set a price</h1><form method="post">
<label>Product <select id="product" name="product">{_OPTIONS}</select></label>
<label>Price <input id="price" name="price"></label> <button>Save</button></form>"""


class Office:
    def __init__(self, on_change: Callable[[Product], None]) -> None:
        self._on_change = on_change
        self._session = secrets.token_hex()

    def answer(self, cookies: str, form: Mapping[str, str]) -> tuple[str, str | None]:
        """Returns the page, and the cookie to set."""
        if form.get("password") == PASSWORD:
            return shop_pages.page("Office", _PRICES), f"office={self._session}; HttpOnly; SameSite=Strict"
        if not (cookie := SimpleCookie(cookies).get("office")) or cookie.value != self._session:
            return shop_pages.page("Sign in", _SIGN_IN), None
        return shop_pages.page("Office", _PRICES + (self._save(form) if form else "")), None

    def _save(self, form: Mapping[str, str]) -> str:
        product = next((one for one in PRODUCTS if one.name == form.get("product")), None)
        if not product or not re.fullmatch(r"[0-9]{1,6}(\.[0-9]{1,2})?", form.get("price", "")):
            return '<p class="error">A price is a number, such as 12.50</p>'
        self._on_change(replace(product, price=f"${float(form['price']):.2f}"))
        return '<p class="saved">Saved</p>'
