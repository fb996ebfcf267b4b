"""What the test drivers share: running a command under a time limit, and running many checks at once."""

import argparse
import os
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Case = TypeVar("Case")

NO_DEVICE, FAULT, SKIPPED, TIMED_OUT = 64, 70, 77, 124


@dataclass(frozen=True)
class Result:
    status: int
    output: str
    errors: str

    def summary(self) -> str:
        """The exit status, and the line of standard error that says most."""
        lines = self.errors.splitlines() or [""]
        return f"exit {self.status}: {next((line for line in lines if 'error' in line), lines[0])}"


def run(command: Sequence[str | Path], seconds: float | None = None, folder: Path | None = None) -> Result:
    try:
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return Result(TIMED_OUT, "", f"no answer in {seconds:g} s")
    return Result(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))


def first_difference(printed: str, expected: str) -> str | None:
    """Where two outputs part, if they do."""
    if printed == expected:
        return None
    got, wanted = [*printed.splitlines(keepends=True), ""], [*expected.splitlines(keepends=True), ""]
    line = next(i for i, (left, right) in enumerate(zip(got, wanted)) if left != right)
    return f"line {line + 1} of the output is {got[line]!r}, not {wanted[line]!r}"


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)),
                        help="how many to run at once (default: one for each core)")


def executable(text: str) -> Path:
    """An argument that names a program. It is made absolute, as programs are run from other folders."""
    if not os.access(text, os.X_OK):
        raise argparse.ArgumentTypeError(f"{text} is not an executable")
    return Path(text).resolve()


def lacks_device(command: Sequence[str | Path]) -> bool:
    """Whether accsh, with these options, finds no such device."""
    return run([*command, "-e", ";"]).status == NO_DEVICE


def check_all(cases: Sequence[Case], problem_of: Callable[[Case], str | None], jobs: int) -> int:
    """Lists the cases that have a problem, and gives an exit status. Having no case at all is a failure."""
    failures = 0
    with ThreadPoolExecutor(jobs) as pool:
        for case, problem in zip(cases, pool.map(problem_of, cases)):
            if problem:
                failures += 1
                print(f"{case}: {problem}", flush=True)
    print(f"{len(cases) - failures} of {len(cases)} pass")
    return 0 if cases and not failures else 1
