"""`python -m bed.killing SIGNAL ARGUMENT...`: the command, struck when it has copied one file into place."""

import os
import signal
import sys

from rulesift.commands.cli import main
from rulesift.results.hadoop import HadoopFileSystem

copy = HadoopFileSystem.cp_file


def copy_and_strike(*arguments):
    copy(*arguments)
    os.killpg(0, getattr(signal, sys.argv[1]))


if __name__ == "__main__":
    # A group of its own, so that the signal reaches no other process.
    os.setpgid(0, 0)
    HadoopFileSystem.cp_file = copy_and_strike
    main(sys.argv[2:])
