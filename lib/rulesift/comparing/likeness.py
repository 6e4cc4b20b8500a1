"""Whether two logs spell their items alike. If not, rules would seem to come and go that did neither."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.errors import InputError
from rulesift.mining.mined import Mined
from rulesift.progress import log


def comparable_rules(old: Mined, new: Mined) -> tuple[DataFrame, DataFrame]:
    """Both logs' rules, but for those on a numeric column that each log cut into ranges of its own."""
    if old.rules is None or new.rules is None:
        raise InputError("Only rules can be compared, and one log was mined with no_rules. Mine it again.")
    old_facts, new_facts = old.baskets.facts, new.baskets.facts
    if bool(old_facts.get("ignore_case")) != bool(new_facts.get("ignore_case")):
        raise InputError("Only one of the two logs was mined with --ignore-case. Mine both the same way.")
    old_cuts, new_cuts = (
        {(name, tuple(edges)) for name, edges in facts.get("ranges", {}).items() if edges}
        for facts in (old_facts, new_facts)
    )
    unlike = sorted({name for name, _ in old_cuts ^ new_cuts})
    if not unlike:
        return old.rules, new.rules
    log.warning(
        "Rules on %s are left out, as the two tables were cut into different ranges. "
        "To compare them, put those columns into ranges of your own before mining.",
        ", ".join(unlike),
    )
    items = F.concat("antecedent", "consequent")
    prefixes = F.lit([old.baskets.spelling(f"{name}=") for name in unlike])
    on_unlike = F.exists(items, lambda item: F.exists(prefixes, lambda prefix: item.startswith(prefix)))
    return old.rules.where(~on_unlike), new.rules.where(~on_unlike)
