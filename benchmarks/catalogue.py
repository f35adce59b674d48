"""What the benchmark site serves: product pages with a stylesheet, a script, six images and a table."""

import hashlib
import random
import struct
import zlib
from functools import cache

IMAGES_A_PAGE = 6
TABLE_ROWS = 60
SCRIPT_BYTES = 100_000
IMAGE_WIDTH, IMAGE_HEIGHT, IMAGE_COLOURS = 160, 120, 16

STYLESHEET = """
body { margin: 0; font: 15px/1.5 sans-serif; color: #222; }
nav { padding: 12px 24px; background: #234; }
nav a { margin-right: 16px; color: #fff; }
main { max-width: 1040px; margin: auto; }
img { margin-right: 8px; }
table { width: 100%; border-collapse: collapse; }
td { padding: 4px 8px; border-bottom: 1px solid #ddd; }
tr:nth-child(even) { background: #f6f6f6; }
"""


def title(number: int) -> str:
    """The text of a page's `h1`. Its digest cannot be made up from a look at the URL."""
    return f"Product {number} ({hashlib.sha256(str(number).encode()).hexdigest()[:8]})"


def content(number: int) -> str:
    images = "".join(
        f'<img src="/image/{number}-{index}.png" width="{IMAGE_WIDTH}" height="{IMAGE_HEIGHT}" alt="">'
        for index in range(IMAGES_A_PAGE)
    )
    rows = "".join(
        f"<tr><td>Part {number}-{row}</td><td>{(number + row) % 40} in stock</td><td>${row}.95</td></tr>"
        for row in range(TABLE_ROWS)
    )
    return f"<h1>{title(number)}</h1><div>{images}</div><table>{rows}</table>"


def server_rendered_page(number: int) -> str:
    return _page(f"<main>{content(number)}</main>")


def fetch_rendered_page(number: int) -> str:
    """A page with no `h1` until its script has fetched the content."""
    return _page(f"<main>Loading…</main><script>render('/api/{number}')</script>")


def _page(body: str) -> str:
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8"><title>Catalogue</title>'
        '<link rel="icon" href="data:,"><link rel="stylesheet" href="/static/site.css">'
        '<script src="/static/site.js"></script></head>'
        f'<body><nav><a href="/server/0">Home</a><a href="/server/1">Offers</a></nav>{body}</body></html>'
    )


@cache
def script() -> str:
    """Like a library, it defines much and runs little."""
    source = """
async function render(url) {
  const product = await (await fetch(url)).json();
  document.querySelector("main").innerHTML = product.html;
}
const library = {};
"""
    while (size := len(source)) < SCRIPT_BYTES:
        source += (
            f"library.f{size} = function (rows, limit) {{ return rows.filter((row) => row.price > {size})"
            ".map((row) => ({ ...row, label: `${row.name}: ${row.price}` })).slice(0, limit); };\n"
        )
    return source


def image(name: str) -> bytes:
    """A PNG of about 11 KB. Only the palette depends on the name, so a new one costs next to nothing."""
    header = struct.pack(">IIBBBBB", IMAGE_WIDTH, IMAGE_HEIGHT, 8, 3, 0, 0, 0)
    palette = hashlib.shake_128(name.encode()).digest(3 * IMAGE_COLOURS)
    chunks = [_chunk(b"IHDR", header), _chunk(b"PLTE", palette), _pixels(), _chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


@cache
def _pixels() -> bytes:
    noise = random.Random(0)
    rows = (b"\0" + bytes(noise.choices(range(IMAGE_COLOURS), k=IMAGE_WIDTH)) for _ in range(IMAGE_HEIGHT))
    return _chunk(b"IDAT", zlib.compress(b"".join(rows)))


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
