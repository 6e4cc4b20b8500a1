"""The RBOS paper's experiment on its six data sets, printed as the tables of docs/oversampling.md.

Each set is one run of `rulesift compare-samplers`. A set whose result is already in --out is not run again.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from miners import DATA

# G-means in percent (original, ROS, RBOS) where the paper's text gives them, its p-value for RBOS against
# ROS, and its count of border rows.
PAPER = {
    "breast-p": ((33.73, 64.62, 66.71), 0.00222, 42),
    "blood": ((53.55, 67.03, 68.04), 0.001453, 137),
    "pima": (None, 0.0005313, 158),
    "haberman": (None, 0.04733, 61),
    "glass-headlamps": (None, 0.1806, 5),
    "coil2000": ((0, 4.12, 12.66), 3.42e-05, 340),
}
METHODS = ("original", "ros", "rbos")


def measured(name: str, arguments: argparse.Namespace) -> dict:
    out = arguments.out / name
    if not (out / "run.json").exists():
        repeats = arguments.coil_repeats if name == "coil2000" else arguments.repeats
        options = ["--label", "class", "--repeats", str(repeats), "--out", str(out)]
        command = [sys.executable, "-m", "rulesift", "compare-samplers", str(arguments.data / f"{name}.csv")]
        subprocess.run([*command, *options], check=True, stdout=sys.stderr)
    return json.loads((out / "metrics.json").read_text())


def p_value(value: float | None) -> str:
    return "no test" if value is None else f"{value:.2g}"


def g_means(metrics: dict, choice: str) -> list[str]:
    return [f"{100 * metrics['methods'][method][choice]['g_mean']:.2f}" for method in METHODS]


def rbos_against_ros(metrics: dict) -> dict:
    return next(test for test in metrics["tests"] if (test["method"], test["baseline"]) == ("rbos", "ros"))


def best_on_test_row(name: str, metrics: dict) -> list[str]:
    test, (paper_g_means, paper_p, _) = rbos_against_ros(metrics), PAPER[name]
    theirs = " / ".join(f"{value:.2f}" for value in paper_g_means) if paper_g_means else "in a chart only"
    gap = [f"{100 * test['best_on_test']:+.2f}", p_value(test["paper_p_value"])]
    return [name, str(metrics["repeats"]), *g_means(metrics, "best_on_test"), *gap, theirs, p_value(paper_p)]


def nested_row(name: str, metrics: dict) -> list[str]:
    test = rbos_against_ros(metrics)
    gap = [f"{100 * test['nested']:+.2f}", p_value(test["corrected_p_value"]), test["verdict"]]
    return [name, *g_means(metrics, "nested"), *gap]


def border_row(name: str, metrics: dict) -> list[str]:
    minority = sum(size["rows"] for size in metrics["classes"] if size["minority"])
    return [name, str(minority), *(str(entry["border"]) for entry in metrics["borders"]), str(PAPER[name][2])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=DATA / "uci", help="the folder with breast-p.csv and the rest"
    )
    parser.add_argument("--out", type=Path, default="out/six-sets", help="a folder for the six results")
    parser.add_argument("--sets", nargs="+", choices=PAPER, default=list(PAPER))
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--coil-repeats", type=int, default=1)
    arguments = parser.parse_args()
    results = {name: measured(name, arguments) for name in arguments.sets}
    ours = ["Original", "ROS", "RBOS", "RBOS − ROS"]
    tables = {
        best_on_test_row: ["Set", "Repeats", *ours, "p", "Paper: original / ROS / RBOS", "Paper's p"],
        nested_row: ["Set", *ours, "Corrected p", "RBOS against ROS"],
        border_row: ["Set", "Minority", *(f"k = {k}" for k in range(3, 9)), "Paper"],
    }
    for row_of, headings in tables.items():
        for cells in [headings, ["---"] * len(headings), *(row_of(*result) for result in results.items())]:
            print(f"| {' | '.join(cells)} |")
        print()


if __name__ == "__main__":
    main()
