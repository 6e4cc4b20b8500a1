"""rulesift installed outside the clone, with its declared dependencies alone."""

import subprocess
import sys
from pathlib import Path

from rulesift import __version__
from twins.same_results import assert_same_results

ROOT = Path(__file__).parents[2]


def files_in(package):
    return {path for path in package.rglob("*.*") if "__pycache__" not in path.parts}


def test_the_wheel_and_a_git_url_give_the_same_working_command(environment, log_options, local_run, tmp_path):
    subprocess.run([ROOT / "scripts/bundle", "--code-only", tmp_path], check=True)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    pip, rulesift = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/rulesift"
    wheel = tmp_path / f"rulesift-{__version__}-py3-none-any.whl"
    subprocess.run([pip, "install", "--quiet", "--no-compile", wheel], check=True)
    [package] = tmp_path.glob("venv/lib/*/site-packages/rulesift")
    from_wheel = files_in(package)
    subprocess.run([rulesift, "run", *log_options, "--out", "out"], cwd=tmp_path, env=environment, check=True)
    assert_same_results(tmp_path / "out", local_run)
    assert "phở" in (tmp_path / "out/report.html").read_text(encoding="utf-8")

    subprocess.run([pip, "uninstall", "--quiet", "--yes", "rulesift"], check=True)
    subprocess.run([pip, "install", "--quiet", "--no-compile", f"git+{ROOT.as_uri()}"], check=True)
    assert files_in(package) == from_wheel
    assert __version__ in subprocess.check_output([rulesift, "--version"], text=True)
