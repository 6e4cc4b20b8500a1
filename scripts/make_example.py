"""Write examples/orders.csv: a made-up grocery's order lines, with known patterns among noise."""

import csv
import random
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


def one_basket(rng: random.Random) -> list[str]:
    basket = {name for rank, name in enumerate(STAPLES) if rng.random() < 1.1 / (rank + 4)}
    for share, products in ERRANDS:
        on_errand = rng.random() < share
        basket |= {
            name for name, chance in products.items() if rng.random() < (chance if on_errand else STRAY)
        }
    return rng.sample(sorted(basket), len(basket)) or one_basket(rng)


def write_orders(path: Path) -> None:
    rng = random.Random(SEED)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["order_id", "date", "store", "product", "quantity"])
        for order in range(N_ORDERS):
            day, store = FIRST_DAY + timedelta(days=order * N_DAYS // N_ORDERS), rng.choice(STORES)
            for product in one_basket(rng):
                writer.writerow([10_001 + order, day, store, product, rng.choices((1, 2, 3), (8, 3, 1))[0]])


if __name__ == "__main__":
    write_orders(Path(__file__).resolve().parents[1] / "examples" / "orders.csv")
