"""Where each input row went, for run.json, `inspect` and the reports."""

from collections import Counter
from collections.abc import Mapping
from itertools import accumulate

from rulesift.records import InputFacts

# Why a row is left out. A row counts under the first reason that applies.
REASONS = {
    "empty": "empty",
    "header": "a title or a repeated header",
    "where": "filtered out by --where",
    "no_time": "no date",
    "window": "outside the time window",
    "quantity": "a return: quantity zero or less",
    "refund": "a refund: a negative amount",
    "void": "voided or cancelled",
    "no_key": "no basket key",
    "no_item": "no item",
    "repeat": "repeats an item of its basket",
    "returned": "taken back in the same visit",
}

# What else is counted on the way.
COUNTS = {
    "items_used": "Items in baskets",
    "blank_items": "Empty cells that are no item",
    "repeated_items": "Items repeated in their basket, counted once",
    "tidied_items": "Items trimmed or normalised",
    "empty_baskets": "Baskets left with no item",
    "merged_spellings": "Spellings merged with a commoner one",
    "customers": "Customers",
    "guest_baskets": "Baskets with no customer",
    "no_amount": "Lines whose money is unknown",
    "stores": "Stores",
    "groups": "Groups",
    # Only in results of the first release.
    "negative_quantities": "Lines with a negative quantity, kept",
}

_FACTS = {
    "source": "Input",
    "format": "Format",
    "files": "Files",
    "sheets": "Sheets",
    "encoding": "Encoding",
    "delimiter": "Delimiter",
    "title_rows": "Title rows above the header",
    "layout": "Layout",
    "basket": "Basket key",
    "item": "Items",
    "item_name": "Item names",
    "categories": "Categories",
    "by": "Mined apart by",
    "ignored": "Ignored columns",
    "where": "Condition",
    "window": "Time window",
    "period": "Days in the log",
    "files_outside_window": "Files outside the window, not read",
}
_SINGLE_SIZES = 5
_DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", " ": "space", "|": "pipe"}


def account(tallies: Mapping[str, int]) -> InputFacts:
    """`rows` is `rows_used` plus the sum of `rows_left_out`."""
    left_out = {reason: tallies[reason] for reason in REASONS if tallies.get(reason)}
    rows = tallies.get("rows", 0)
    return {
        "rows": rows,
        "rows_used": rows - sum(left_out.values()),
        "rows_left_out": left_out,
        "counts": {name: tallies[name] for name in COUNTS if tallies.get(name)},
    }


def describe_input(record: InputFacts) -> list[tuple[str, str]]:
    """A record of baskets or of a table, as labels and values in plain words."""
    lines = []
    for key, label in _FACTS.items():
        if value := record.get(key):
            shown = ", ".join(value) if isinstance(value, list) else str(value)
            lines.append((label, _DELIMITERS.get(shown, shown) if key == "delimiter" else shown))
    for join in record.get("joins", []):
        on = " and ".join(join["on"])
        lines.append((f"Joined: {join['table']}", f"on {on}; lines with no match: {join['unmatched']:,}"))
    lines += [(role.capitalize(), name) for role, name in record.get("roles", {}).items()]
    lines += [(f"Passed over: {name}", reason) for name, reason in record.get("passed_over", {}).items()]
    lines += [("Total money", f"{record['money']:,.2f}")] if "money" in record else []
    counted = [("Rows read", record["rows"]), ("Rows used", record["rows_used"])]
    counted += [(f"Rows left out: {REASONS[why]}", rows) for why, rows in record["rows_left_out"].items()]
    if "n" in record:
        counted.append(("Baskets", record["n"]))
    counted += [(COUNTS[name], count) for name, count in record["counts"].items()]
    return lines + [(label, f"{count:,}") for label, count in counted]


def describe_reading(record: InputFacts) -> str:
    """One line that a user can check against their books, with the column behind each figure."""
    roles, counts = record["roles"], record["counts"]
    parts = [f"{record['n']:,} baskets" + (f" ({', '.join(record['basket'])})" if record["basket"] else "")]
    parts += [
        f"{counts[f'{role}s']:,} {role}s ({name})" for role, name in roles.items() if f"{role}s" in counts
    ]
    if "period" in record:
        parts.append(f"{record['period']} ({roles['time']})")
    if "money" in record:
        parts.append(f"money {record['money']:,.2f} ({money_source(roles)})")
    sentences = [f"Read {', '.join(parts)}."]
    if unsold := sum(
        record["rows_left_out"].get(why, 0) for why in ("quantity", "refund", "void", "returned")
    ):
        sentences.append(f"Left out {unsold:,} lines that were returned, refunded or void.")
    sentences += [f"Passed over {name}, as {reason}." for name, reason in record["passed_over"].items()]
    return " ".join(sentences)


def money_source(roles: Mapping[str, str]) -> str | None:
    if "price" in roles and "quantity" in roles:
        return f"{roles['price']} times {roles['quantity']}"
    return roles.get("value") or roles.get("price")


def caveat_on_customers(record: InputFacts) -> str | None:
    """For a shop's log that has no customers."""
    if "customer" in record.get("roles", {}) or record.get("layout") == "table":
        return None
    return "No customer column is known, so repeat buyers could not be allowed for. --customer COL names one."


def describe_sizes(sizes: Mapping[int, int]) -> tuple[str, list[tuple[str, int]]]:
    """The averages in words, and the baskets by size: the smallest one by one, then in bands that double."""
    n = sum(sizes.values())
    mean = sum(size * count for size, count in sizes.items()) / n
    so_far = zip(sizes, accumulate(sizes.values()), strict=True)
    median = next(size for size, n_up_to in so_far if 2 * n_up_to >= n)
    bands: Counter[str] = Counter()
    for size, count in sizes.items():
        top = _SINGLE_SIZES
        while top < size:
            top *= 2
        bands[str(size) if size <= _SINGLE_SIZES else f"{top // 2 + 1:,} to {top:,}"] += count
    return f"mean {mean:.1f}, median {median}, largest {max(sizes):,}", list(bands.items())


def why_nothing_is_left(record: InputFacts) -> str:
    source = record.get("source", "The input")
    if not record["rows"]:
        window = f" in the window {record['window']}" if record.get("window") else ""
        return f"{source} has no rows{window}. Check that it is the input that you meant."
    reasons = "; ".join(f"{REASONS[why]}: {rows:,}" for why, rows in record["rows_left_out"].items())
    window = f" The window is {record['window']}." if record.get("window") else ""
    return (
        f"{source} has {record['rows']:,} rows, but all were left out ({reasons}).{window} "
        "Check the columns and filters that you gave."
    )
