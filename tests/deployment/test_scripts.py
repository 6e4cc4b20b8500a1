"""The set-up scripts, in a copy, with stand-ins for Java, conda and the venv."""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
TOOLS = ("bash", "chmod", "cksum", "dirname", "mkdir", "readlink", "rm", "sed")
CONDA = r"""
while [[ $1 != --prefix ]]; do shift; done
mkdir -p "$2/lib/jvm/bin"
printf '#!/usr/bin/env bash\necho "openjdk version \\"17.0.1\\""' >"$2/lib/jvm/bin/java"
chmod +x "$2/lib/jvm/bin/java"
"""


def stand_in(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/usr/bin/env bash\n{script}\n")
    path.chmod(0o755)


@pytest.fixture
def clone(tmp_path):
    clone = tmp_path / "my clone"
    shutil.copytree(ROOT / "scripts", clone / "scripts")
    shutil.copy(ROOT / "setup.py", clone)
    stand_in(clone / ".venv/bin/python", "true")
    stand_in(clone / ".venv/bin/rulesift", 'echo "$JAVA_HOME"')
    stand_in(tmp_path / "bin/java", """echo 'java version "1.8.0"' >&2""")
    for tool in TOOLS:
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    return clone


def rulesift_in(clone, *arguments):
    command = [clone / "scripts/rulesift", *arguments]
    return subprocess.run(command, env={"PATH": str(clone.parent / "bin")}, capture_output=True, text=True)


def test_with_an_old_java_conda_gets_a_new_one_into_the_clone_once(clone):
    stand_in(clone.parent / "bin/mamba", CONDA)
    first, second = rulesift_in(clone, "run"), rulesift_in(clone, "run")
    assert first.stdout == second.stdout == f"{clone}/.java/lib/jvm\n"
    assert "Installing Java" in first.stderr and "Installing rulesift" in first.stderr
    assert second.stderr == ""


def test_without_conda_the_line_that_installs_java_is_shown_but_help_needs_none(clone):
    stand_in(clone.parent / "bin/apt-get", "false")
    refused = rulesift_in(clone, "run")
    assert refused.returncode == 1 and "sudo apt-get install -y openjdk-17-jre-headless" in refused.stderr
    assert rulesift_in(clone, "run", "--help").returncode == 0


def test_the_nightly_settings_work_on_the_bundled_log(rulesift_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    flags = ["--as-of", "2024-03-31", "--out", tmp_path / "out", "--max-length", 2]
    # The session has a current folder of its own.
    code, _, err = rulesift_cli("run", ROOT / "examples/orders.csv", "--config", "conf/nightly.toml", *flags)
    assert code == 0, err
    orders = pd.read_csv("examples/orders.csv").query("quantity > 0 and '2024-03-04' <= date <= '2024-03-31'")
    assert set(pd.read_parquet(tmp_path / "out/rules").n) == {orders.order_id.nunique()}
