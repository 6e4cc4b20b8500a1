"""Servers on loopback, which end with the block that started them."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil

PATIENCE = 300


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return found


@contextmanager
def running(command, environment, log, ready):
    """A process, from when its log says `ready`. It and all that it started end with the block."""
    with log.open("w") as output:
        options = {"stdout": output, "stderr": output, "start_new_session": True, "cwd": log.parent}
        process = subprocess.Popen(list(map(str, command)), env=environment, **options)
    try:
        wait_until(lambda: ready in log.read_text() or process.poll() is not None)
        assert ready in log.read_text(), log.read_text()
        yield process
    finally:
        kill_with_children(process)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def kill_with_children(process):
    """Also those in sessions of their own, as YARN's containers are."""
    if process.poll() is None:
        for each in [process, *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


def assert_on_loopback(pid):
    listening = [each.laddr.ip for each in psutil.Process(pid).net_connections() if each.status == "LISTEN"]
    assert listening and all(address in ("127.0.0.1", "::ffff:127.0.0.1", "::1") for address in listening), (
        listening
    )
