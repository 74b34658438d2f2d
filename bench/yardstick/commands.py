"""Runs other programs."""

import functools
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path


class Failure(Exception):
    """What went wrong, in words for the user."""


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def call(command: Sequence[str | Path], timeout: float, cores: Sequence[int] = ()) -> str:
    """Returns the standard output of `command`, which runs on `cores` if any are given."""
    pin = functools.partial(os.sched_setaffinity, 0, cores) if cores else None
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              errors="replace", timeout=timeout, preexec_fn=pin)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(error) from None
    if done.returncode:
        raise Failure(done.stderr.strip() or f"{command[0]} ended with status {done.returncode}")
    return done.stdout
