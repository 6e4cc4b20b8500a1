"""What sifting found, in the shapes of its files."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from rulesift.sifting.sifted import RULE_CELLS, Branch, Sifted


def cluster_rules_table(sifted: Sifted) -> pd.DataFrame:
    rows = [
        (branch.name, cluster.medoid, listed.way, rank, *rule.cells(), listed.measure, value)
        for branch in (sifted.strong, sifted.weak)
        for cluster in branch.clusters
        for listed in cluster.rule_lists
        for rank, (rule, value) in enumerate(zip(listed.rules, listed.values, strict=True), 1)
    ]
    return pd.DataFrame(rows, columns=["branch", "medoid", "way", "rank", *RULE_CELLS, "measure", "value"])


def correlation_table(sifted: Sifted) -> pd.DataFrame:
    names = sifted.correlation.measures
    matrix = pd.DataFrame(sifted.correlation.matrix, index=names, columns=names, dtype=float)
    return matrix.rename_axis("measure").reset_index()


def clusters_record(sifted: Sifted) -> dict[str, Any]:
    return {branch.name: _branch_record(branch, sifted) for branch in (sifted.strong, sifted.weak)}


def _branch_record(branch: Branch, sifted: Sifted) -> dict[str, Any]:
    return {
        "k": branch.k,
        "silhouette": branch.silhouette,
        "cost": branch.cost,
        "clusters": [{"medoid": cluster.medoid, "members": cluster.members} for cluster in branch.clusters],
        "by_k": [asdict(trial) for trial in branch.trials],
        "silhouettes": branch.silhouettes,
        "constant": sifted.correlation.constant,
    }
