"""A rule's id, in Spark and in a task."""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F
from xxhash import xxh64_intdigest

_SPARKS_SEED = 42


def rule_id(antecedent: Column, consequent: Column) -> Column:
    """`r` and 16 hex digits, from the sorted items alone. The letter keeps it text in a spreadsheet."""
    hashed = F.xxhash64(F.size(antecedent), antecedent, consequent)
    # Not `lower` of `hex`: Spark 4 takes seconds to load its tables of letter case.
    return F.format_string("r%016x", hashed)


def rule_id_of(antecedent: Sequence[str], consequent: Sequence[str]) -> str:
    """The same id. Spark seeds the hash of each value with that of the one before."""
    hashed = xxh64_intdigest(len(antecedent).to_bytes(4, "little"), _SPARKS_SEED)
    for item in (*antecedent, *consequent):
        hashed = xxh64_intdigest(item.encode(), hashed)
    return f"r{hashed:016x}"
