"""Shops that are meant to mislead an adaptive crawler. A script mends each price that is not the page's own number."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGES = 300
_SCRIPT = """addEventListener("DOMContentLoaded", () => {
  const price = document.querySelector(".price"), own = `$${location.pathname.split("/").pop()}`;
  if (price.textContent !== own) price.textContent = own;
})"""


def _price(text: object, attribute: str = "") -> str:
    return f'<p class="price"{attribute}>{text}</p>'


def _in_a_few(html: str) -> Callable[[int], str]:
    return lambda n: html if n % 37 == 36 else _price(f"${n}")


SHOPS: dict[str, Callable[[int], str]] = {
    "A few prices are empty": _in_a_few(_price("")),
    "A few are `$0.00`, and marked": _in_a_few(_price("$0.00", " data-live")),
    "All are `$0.00` from halfway on": lambda n: _price(f"${n}" if n < PAGES / 2 else "$0.00"),
    "A few are `$0.00`, with no sign": _in_a_few(_price("$0.00")),
}


@contextmanager
def serve_shop(price: Callable[[int], str]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1

        def do_GET(self) -> None:
            name = self.path.rpartition("/")[2]
            is_page = name.isdigit()
            body = (
                f'<title>Tea</title><script src="/shop.js"></script>{price(int(name))}'
                if is_page
                else _SCRIPT
            )
            self.send_response(200)
            self.send_header("Content-Type", "text/html" if is_page else "text/javascript")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
