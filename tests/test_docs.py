"""The manual's examples stay true."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_commands_print_what_the_page_shows(rulesift_cli, monkeypatch, tmp_path, page):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    for script, shown in zip(blocks(page, "sh"), blocks(page, "text"), strict=True):
        code, printed, errors = rulesift_cli(*shlex.split(script.replace("\\\n", "").splitlines()[0])[1:])
        assert code == 0, errors
        lines = [line.split() for line in printed.splitlines()]
        assert [line for line in shown.splitlines() if line.split() not in [*lines, ["..."]]] == []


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


@pytest.mark.parametrize(
    "maker", [f"make_{page}_page.py" for page in ("measures", "api", "formats", "options")]
)
def test_a_generated_page_is_what_the_code_gives(maker):
    script = runpy.run_path(str(ROOT / "scripts" / maker))
    assert script["page"]() == script["PAGE"].read_text(encoding="utf-8")
