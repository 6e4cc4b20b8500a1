"""A process that publishes is killed at each of its calls to the file system in turn."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from rulesift.commands.failures import cancellable
from rulesift.errors import InputError
from rulesift.results import publishing as local_disk
from twins.editions import assert_no_litter, publish, whole_edition

CHANGES = {
    "open",
    "os.chmod",
    "os.mkdir",
    "os.remove",
    "os.rename",
    "os.rmdir",
    "fcntl.flock",
    "ctypes.dlsym",
}
STRUCK = 7


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["SIGKILL", "SIGTERM", "full disk"])
@pytest.mark.parametrize("way", ["swap", "copy"])
def test_a_whole_result_opens_after_a_fault_at_any_point_and_the_next_run_succeeds(tmp_path, way, fault):
    # In a fresh process, where forking is cheap and safe.
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, __file__, str(tmp_path / "out"), way, fault]
    editions = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert set(editions.split()) == {"old", "new"}
    assert editions.count("old") >= 10 and editions.count("new") >= 3


def strike_at_every_point(out, fault):
    for point in count():
        publish(out, "old", overwrite=True)
        if not struck_while_publishing(out, point, fault):
            return
        print(whole_edition(out), flush=True)
        # A second fault, while the first one's litter lies there.
        struck_while_publishing(out, point, fault)
        whole_edition(out)
        publish(out, "next", overwrite=True)
        assert whole_edition(out) == "next"
        assert_no_litter(out)

        shutil.rmtree(out)
        struck_while_publishing(out, point, fault)
        try:
            whole_edition(out)
        except InputError:
            publish(out, "next")
            assert_no_litter(out)


def struck_while_publishing(out, point, fault):
    """Publish in a child process. False if it ends before it comes to that point."""
    child = os.fork()
    if child:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != 0
    calls = count()

    def strike(event, arguments):
        if event in CHANGES and next(calls) == point:
            if fault == "full disk":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            os.kill(os.getpid(), getattr(signal, fault))

    try:
        with cancellable():
            sys.addaudithook(strike)
            publish(out, "new", overwrite=True)
    finally:
        os._exit(STRUCK if next(calls) > point else 0)


if __name__ == "__main__":
    if sys.argv[2] == "copy":
        local_disk._exchange = lambda *_: False
    strike_at_every_point(sys.argv[1], sys.argv[3])
