"""The demo shop's HTML."""

from collections.abc import Mapping
from html import escape

from guida_cli.demo.products import PRODUCTS, Product

PRODUCTS_A_PAGE = 6
SHELVES = [PRODUCTS[start : start + PRODUCTS_A_PAGE] for start in range(0, len(PRODUCTS), PRODUCTS_A_PAGE)]


def catalogue_page(number: int, products: Mapping[str, Product]) -> str:
    """`products` has each as it is now, by its slug."""
    cards = "".join(_card(products[product.slug]) for product in SHELVES[number - 1])
    previous = (
        f'<a class="previous" href="{_catalogue_path(number - 1)}">← Previous</a>' if number > 1 else ""
    )
    following = (
        f'<a class="next" href="{_catalogue_path(number + 1)}">Next →</a>' if number < len(SHELVES) else ""
    )
    return page(
        f"Catalogue, page {number}",
        f'<h1>Gear for the long way round</h1><div class="shelf">{cards}</div>'
        f"<nav>{previous}<span>Page {number} of {len(SHELVES)}</span>{following}</nav>",
    )


def product_page(product: Product) -> str:
    return page(product.name, details(product))


def scripted_product_page(product: Product) -> str:
    script = f"""
        fetch("/details/{product.slug}")
          .then((response) => response.text())
          .then((html) => (document.querySelector("main").innerHTML = html));
    """
    return page("Product", f"<p>Loading…</p><script>{script}</script>")


def details(product: Product) -> str:
    return (
        f"<article>{_picture(product)}<div><h1>{escape(product.name)}</h1>"
        f'<p class="price">{escape(product.price)}</p><p class="stock">{escape(product.stock)}</p>'
        '<a href="/">← Back to the catalogue</a></div></article>'
    )


def error_page(message: str) -> str:
    return page(message, f'<h1>{escape(message)}</h1><a href="/">← Back to the catalogue</a>')


def _catalogue_path(number: int) -> str:
    return "/" if number == 1 else f"/page/{number}"


def _card(product: Product) -> str:
    return (
        f'<a class="product" href="/product/{product.slug}">{_picture(product)}'
        f"<b>{escape(product.name)}</b> <span>{escape(product.price)}</span></a>"
    )


def _picture(product: Product) -> str:
    """Hills under a sun, drawn by the stylesheet, so that the shop needs no image files."""
    index = [one.slug for one in PRODUCTS].index(product.slug)
    hue, sun = (20 + index * 67) % 360, 20 + index * 23 % 60
    return f'<div class="picture" style="--hue: {hue}; --sun: {sun}%"></div>'


def page(title: str, content: str) -> str:
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)} · Trailhead Supply</title>"
        '<link rel="icon" href="data:,"><link rel="stylesheet" href="/shop.css"></head>'
        '<body><header><a href="/">Trailhead Supply</a><span>The guida demo shop</span></header>'
        f"<main>{content}</main></body></html>"
    )
