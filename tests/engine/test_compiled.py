import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

import rulesift
from rulesift.errors import RulesiftError, task_errors

KERNEL = "from rulesift.engine.compiled import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n"
USE = "from shipped import twice; print(twice(21), sum(twice.stats.cache_hits.values()))"


def python(code, path, temporary):
    # Nobody, not even root, can make a folder under a file.
    nowhere = str(Path(os.devnull, "home"))
    environment = {"HOME": nowhere, "PYTHONPATH": f"{path}:{Path(rulesift.__file__).parents[1]}"}
    return subprocess.run(
        [sys.executable, "-c", code],
        env={**environment, "TMPDIR": str(temporary)},
        capture_output=True,
        text=True,
    )


def test_a_shipped_kernel_runs_with_no_home_folder_and_whatever_befalls_its_cache(tmp_path):
    for name in ("first.zip", "second.whl"):
        with ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("shipped.py", KERNEL)

    def answer_and_hits(archive):
        return python(USE, tmp_path / archive, tmp_path).stdout.split()

    assert answer_and_hits("first.zip") == ["42", "0"]
    assert answer_and_hits("second.whl") == ["42", "1"]

    [cache] = tmp_path.glob("rulesift-kernels-*")
    cache.chmod(0o777)
    assert answer_and_hits("first.zip") == ["42", "0"]

    cache.chmod(0o700)
    for file in cache.rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:20])
    assert answer_and_hits("first.zip") == ["42", "0"]


def test_a_task_without_numba_says_what_to_ship(tmp_path):
    (tmp_path / "numba.py").write_text("raise ImportError(\"No module named 'numba'\")")
    traceback = python("import rulesift.engine.compiled", tmp_path, tmp_path).stderr
    with (
        pytest.raises(RulesiftError, match=r"cannot import numba.*scripts/bundle.*--archives"),
        task_errors(),
    ):
        raise RuntimeError(traceback)


def test_kernels_run_and_are_cached_after_numba_drops_a_private_class(tmp_path):
    (tmp_path / "shipped.py").write_text(KERNEL)
    code = f"import numba.core.caching as private; del private._CacheLocator; {USE}"
    assert [python(code, tmp_path, tmp_path).stdout.split() for _ in range(2)] == [["42", "0"], ["42", "1"]]


def test_old_machine_code_does_not_run_after_a_failed_write(tmp_path):
    (tmp_path / "shipped.py").write_text(KERNEL)
    assert python(USE, tmp_path, tmp_path).stdout.split() == ["42", "0"]
    (tmp_path / "shipped.py").write_text(KERNEL.replace("2 * x", "2 * x + 1"))
    disk_is_full = (
        "from numba.core.caching import IndexDataCacheFile\n"
        "def fail(*_): raise OSError('No space left on device')\n"
        "IndexDataCacheFile._save_data = fail\n"
    )
    answers = [python(code, tmp_path, tmp_path).stdout.split() for code in (disk_is_full + USE, USE, USE)]
    assert answers == [["43", "0"], ["43", "0"], ["43", "1"]]
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_a_fresh_executor_finds_the_kernels_of_its_environment(tmp_path):
    with ZipFile(tmp_path / "shipped.zip", "w") as archive:
        archive.writestr("shipped.py", KERNEL)
    assert python(USE, tmp_path / "shipped.zip", tmp_path).stdout.split() == ["42", "0"]
    [cache] = tmp_path.glob("rulesift-kernels-*")
    cache.rename(tmp_path / "rulesift-kernels")

    in_environment = f"import sys, numba; sys.prefix = {str(tmp_path)!r}; {USE}"
    (tmp_path / "shipped.py").write_text(KERNEL)
    assert python(in_environment, tmp_path, tmp_path).stdout.split() == ["42", "1"]
    (tmp_path / "shipped.py").write_text(KERNEL.replace("2 * x", "2 * x + 1"))
    assert python(in_environment, tmp_path, tmp_path).stdout.split() == ["43", "0"]
