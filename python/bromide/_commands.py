"""The `bromide` and `bromide-run` commands of the wheel."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _become(name: str) -> NoReturn:
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = Path(__file__).with_name("bin") / name
    os.execv(program, [name, *sys.argv[1:]])


def bromide() -> NoReturn:
    _become("bromide")


def bromide_run() -> NoReturn:
    _become("bromide-run")
