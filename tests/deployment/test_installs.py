"""rulesift installed outside the clone, with its declared dependencies alone."""

import subprocess
import sys
from pathlib import Path

from rulesift import __version__
from twins.same_results import assert_same_results

ROOT = Path(__file__).parents[2]


def test_the_wheel_and_a_git_url_each_give_a_working_command(environment, log_options, local_run, tmp_path):
    subprocess.run([ROOT / "scripts/bundle", "--code-only", tmp_path], check=True)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    pip, rulesift = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/rulesift"
    wheel = tmp_path / f"rulesift-{__version__}-py3-none-any.whl"
    for name, source in {"wheel": wheel, "git": f"git+{ROOT.as_uri()}"}.items():
        subprocess.run([pip, "install", "--quiet", "--no-compile", source], check=True)
        subprocess.run(
            [rulesift, "run", *log_options, "--out", name], cwd=tmp_path, env=environment, check=True
        )
        assert_same_results(tmp_path / name, local_run)
        assert "phở" in (tmp_path / name / "report.html").read_text(encoding="utf-8")
        subprocess.run([pip, "uninstall", "--quiet", "--yes", "rulesift"], check=True)
