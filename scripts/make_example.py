"""Write examples/: a made-up grocery's order lines and product table, with known patterns among noise."""

import csv
import random
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path

SEED = 2024
N_ORDERS = 2400
FIRST_DAY, N_DAYS = date(2024, 1, 1), 91

# Each is what a shopper came for, how often, and how likely each of its products is then bought.
ERRANDS = [
    (0.060, {"spaghetti": 0.95, "tomato sauce": 0.85, "parmesan": 0.55}),
    (0.050, {"tortilla chips": 0.95, "salsa": 0.85}),
    (0.045, {"burger buns": 0.9, "beef patties": 0.9, "cheddar slices": 0.6}),
    (0.045, {"ground coffee": 0.95, "coffee filters": 0.6}),
    (0.040, {"gin": 0.9, "tonic water": 0.9, "limes": 0.6}),
    (0.040, {"bagels": 0.95, "cream cheese": 0.8, "smoked salmon": 0.5}),
    (0.040, {"nappies": 0.95, "baby wipes": 0.85}),
    (0.040, {"mozzarella": 0.9, "tomatoes": 0.85, "basil": 0.7}),
    (0.035, {"shampoo": 0.95, "conditioner": 0.7}),
    (0.035, {"pancake mix": 0.95, "maple syrup": 0.8}),
    (0.035, {"strawberries": 0.95, "whipping cream": 0.7}),
    (0.030, {"curry paste": 0.9, "coconut milk": 0.9, "jasmine rice": 0.65}),
    (0.030, {"cat food": 0.95, "cat litter": 0.6}),
    (0.030, {"peanut butter": 0.9, "raspberry jam": 0.75}),
    (0.025, {"hummus": 0.9, "pitta bread": 0.85}),
    (0.020, {"birthday cake": 0.95, "candles": 0.85}),
]
# Bought independently of everything else, the first most often.
STAPLES = [
    "milk", "bread", "bananas", "eggs", "apples", "butter", "yoghurt", "potatoes", "onions", "chicken",
    "orange juice", "carrots", "toilet paper", "chocolate", "cereal", "cucumber", "sparkling water", "ham",
    "crisps", "tea", "lettuce", "beer", "red wine", "frozen peas", "ice cream", "sugar", "flour",
    "olive oil", "mushrooms", "grapes", "tuna", "biscuits", "dish soap", "avocados", "broccoli", "oats",
    "honey", "toothpaste", "lemons", "bin bags", "garlic", "batteries", "pears", "mustard",
]  # fmt: skip
# How often an errand's product is bought without the errand.
STRAY = 0.008
STORES = ("Harbour", "Market", "Station")
N_CUSTOMERS = 300
# The same few customers take one of these or the other. A basket with both is somebody else's.
DRINKS, N_DRINKERS = {"beer", "red wine"}, 40
# In the till's export, anybody takes one of these, and never both.
COLAS, COLAS_SHARE = ("cola", "diet cola"), 0.4
# By category, each product with its price.
PRODUCTS = {
    "baby": {"nappies": 8.5, "baby wipes": 1.8},
    "bakery": {"bread": 1.4, "bagels": 1.9, "burger buns": 1.5, "pitta bread": 1.1, "birthday cake": 11.0},
    "baking": {"pancake mix": 1.7, "sugar": 1.1, "flour": 0.9},
    "beer, wine and spirits": {"gin": 17.0, "beer": 5.5, "red wine": 8.0},
    "breakfast": {"cereal": 2.8, "oats": 1.2},
    "cheese": {"parmesan": 3.6, "cheddar slices": 2.4, "cream cheese": 1.8, "mozzarella": 1.3},
    "coffee and tea": {"ground coffee": 4.5, "coffee filters": 1.6, "tea": 2.6},
    "dairy and eggs": {"milk": 1.2, "eggs": 2.5, "butter": 2.3, "yoghurt": 1.3, "whipping cream": 1.6},
    "fish": {"smoked salmon": 4.8, "tuna": 1.3},
    "frozen": {"frozen peas": 1.4, "ice cream": 3.5},
    "fruit": {"bananas": 1.0, "apples": 1.8, "strawberries": 2.7, "limes": 1.0, "lemons": 1.0, "grapes": 2.2,
              "pears": 1.9, "avocados": 1.7},
    "household": {"toilet paper": 4.2, "dish soap": 1.5, "bin bags": 2.0, "batteries": 4.0, "candles": 1.5},
    "meat": {"beef patties": 4.6, "chicken": 5.2, "ham": 2.4},
    "pasta and rice": {"spaghetti": 1.1, "jasmine rice": 2.4},
    "personal care": {"shampoo": 3.0, "conditioner": 3.0, "toothpaste": 2.0},
    "pets": {"cat food": 5.0, "cat litter": 4.4},
    "sauces and dips": {"tomato sauce": 1.9, "salsa": 1.8, "curry paste": 2.3, "hummus": 1.5, "mustard": 1.2},
    "snacks": {"tortilla chips": 1.6, "crisps": 1.7, "chocolate": 1.8, "biscuits": 1.3},
    "soft drinks": {"tonic water": 1.2, "orange juice": 2.1, "sparkling water": 0.7, "cola": 1.8,
                    "diet cola": 1.8},
    "spreads": {"maple syrup": 4.5, "peanut butter": 2.4, "raspberry jam": 1.9, "honey": 3.2},
    "tins and oils": {"coconut milk": 1.4, "olive oil": 5.5},
    "vegetables": {"tomatoes": 1.5, "basil": 0.9, "potatoes": 1.6, "onions": 0.9, "carrots": 0.6,
                   "cucumber": 0.8, "lettuce": 0.9, "mushrooms": 1.3, "broccoli": 0.9, "garlic": 0.5},
}  # fmt: skip


def one_basket(rng: random.Random) -> list[str]:
    basket = {name for rank, name in enumerate(STAPLES) if rng.random() < 1.1 / (rank + 4)}
    for share, products in ERRANDS:
        on_errand = rng.random() < share
        basket |= {
            name for name, chance in products.items() if rng.random() < (chance if on_errand else STRAY)
        }
    return rng.sample(sorted(basket), len(basket)) or one_basket(rng)


def write_csv(path: Path, header: list[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def order_lines(*, with_colas: bool) -> Iterator[list]:
    rng, people = random.Random(SEED), random.Random(SEED + 1)
    prices = {name: f"{price:.2f}" for products in PRODUCTS.values() for name, price in products.items()}
    for order in range(N_ORDERS):
        day, store = FIRST_DAY + timedelta(days=order * N_DAYS // N_ORDERS), rng.choice(STORES)
        quantities = {product: rng.choices((1, 2, 3), (8, 3, 1))[0] for product in one_basket(rng)}
        customer = people.randrange(N_CUSTOMERS)
        if with_colas and people.random() < COLAS_SHARE:
            quantities[people.choice(COLAS)] = 1
        if not with_colas and (drinks := DRINKS & set(quantities)):
            customer = people.randrange(N_DRINKERS) + (N_DRINKERS if drinks == DRINKS else 0)
        for product, quantity in quantities.items():
            yield [10_001 + order, day, store, product, quantity, prices[product], f"C{customer:03}"]


def write_till_export(path: Path) -> None:
    """The first 1,500 orders as a till might export them: with a title, returns and slips of case."""
    slips = random.Random(SEED + 2)
    lines = ["Sales export;all stores", "", "Receipt;Date;Store;Customer No;Article;Qty;Unit Price"]
    for order, day, store, product, quantity, price, customer in order_lines(with_colas=True):
        if order > 11_500:
            break
        article = product.upper() if slips.random() < 0.02 else product
        visit = f"{order};{day:%d.%m.%Y};{store};{customer};{article}"
        lines.append(f"{visit};{-1 if slips.random() < 0.01 else quantity};{price.replace('.', ',')} €")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    examples = Path(__file__).resolve().parents[1] / "examples"
    header = ["order_id", "date", "store", "product", "quantity", "price", "customer_id"]
    write_csv(examples / "orders.csv", header, order_lines(with_colas=False))
    write_till_export(examples / "till-export.csv")
    rows = sorted((product, category) for category, products in PRODUCTS.items() for product in products)
    write_csv(examples / "products.csv", ["product", "category"], rows)
