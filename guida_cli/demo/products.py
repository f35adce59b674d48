"""What the demo shop sells."""

from dataclasses import dataclass
from enum import StrEnum


class Behaviour(StrEnum):
    """How a product's page answers."""

    PLAIN = "plain"
    SCRIPTED = "scripted"  # Empty until its JavaScript has fetched the product.
    FLAKY = "flaky"  # Status 500 on the first request, then plain.
    BROKEN = "broken"  # Always status 500.


@dataclass(frozen=True)
class Product:
    """`name`, `price` and `stock` are the text of the page's `h1`, `.price` and `.stock`."""

    slug: str
    name: str
    price: str
    stock: str
    behaviour: Behaviour = Behaviour.PLAIN


PRODUCTS = (
    Product("brass-compass", "Brass Compass", "$34.00", "12 in stock"),
    Product("canvas-rucksack", "Canvas Rucksack", "$89.00", "7 in stock"),
    Product("storm-lantern", "Storm Lantern", "$42.50", "18 in stock", Behaviour.SCRIPTED),
    Product("enamel-mug", "Enamel Mug", "$11.00", "64 in stock"),
    Product("wool-blanket", "Wool Blanket", "$76.00", "9 in stock"),
    Product("pocket-knife", "Pocket Knife", "$28.00", "31 in stock", Behaviour.SCRIPTED),
    Product("ridge-tent", "Ridge Tent", "$249.00", "3 in stock"),
    Product("copper-kettle", "Copper Kettle", "$54.00", "14 in stock", Behaviour.FLAKY),
    Product("field-notebook", "Field Notebook", "$8.50", "120 in stock"),
    Product("walking-poles", "Walking Poles", "$63.00", "Sold out", Behaviour.SCRIPTED),
    Product("map-case", "Map Case", "$19.00", "22 in stock"),
    Product("head-torch", "Head Torch", "$37.00", "40 in stock"),
    Product("cast-iron-pan", "Cast Iron Pan", "$45.00", "11 in stock"),
    Product("rope-hammock", "Rope Hammock", "$58.00", "6 in stock", Behaviour.SCRIPTED),
    Product("steel-flask", "Steel Flask", "$26.50", "53 in stock"),
    Product("antique-barometer", "Antique Barometer", "$180.00", "1 in stock", Behaviour.BROKEN),
    Product("waxed-jacket", "Waxed Jacket", "$165.00", "8 in stock"),
    Product("folding-stool", "Folding Stool", "$32.00", "Sold out"),
    Product("field-binoculars", "Field Binoculars", "$139.00", "5 in stock", Behaviour.SCRIPTED),
    Product("merino-socks", "Merino Socks", "$16.00", "87 in stock"),
    Product("camp-stove", "Camp Stove", "$71.00", "16 in stock"),
    Product("star-chart", "Star Chart", "$13.50", "29 in stock", Behaviour.SCRIPTED),
    Product("dry-bag", "Dry Bag", "$21.00", "45 in stock"),
    Product("signal-whistle", "Signal Whistle", "$6.00", "98 in stock"),
)
