"""The manual's examples stay true."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["classifier", "inputs", "measures", "migrating", "oversampling", "python", "recommend", "retail"]
)
def test_the_examples_pass_their_own_assertions(spark, page, monkeypatch, tmp_path):
    code = "\n".join(blocks(f"docs/{page}.md", "python"))
    assert "assert " in code
    monkeypatch.chdir(ROOT)
    exec(code, {"spark": spark, "out": tmp_path / "out"})


def test_the_python_example_gives_a_shortlist(spark):
    names = {"spark": spark}
    example = blocks("docs/mining.md", "python")[0]
    exec(example.replace("examples/", f"{ROOT}/examples/"), names)
    assert len(names["sifted"].shortlist.picks) == 10


def test_the_readme_command_prints_what_the_readme_shows(rulesift_cli, monkeypatch, tmp_path):
    command = next(line for line in blocks("README.md", "sh")[0].splitlines() if "rulesift run" in line)
    monkeypatch.chdir(ROOT)
    code, printed, _ = rulesift_cli(*shlex.split(command)[1:-1], tmp_path / "out")
    assert code == 0
    shown = [
        line.split() for line in blocks("README.md", "text")[0].splitlines() if re.match(r" *\d+ ", line)
    ]
    assert shown
    assert all(row in [line.split() for line in printed.splitlines()] for row in shown)


@pytest.mark.parametrize(
    "page", sorted(path.relative_to(ROOT) for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=str
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_catalogue_is_what_the_definitions_give():
    script = runpy.run_path(str(ROOT / "scripts/make_measures_page.py"))
    assert script["page"]() == script["PAGE"].read_text(encoding="utf-8")
