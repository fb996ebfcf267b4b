#!/usr/bin/env python3
"""Runs every C program of a folder through accsh, and lists those that fail.

A program passes if it exits with 0 and, where NAME.c.expected stands beside NAME.c, prints exactly that.
Each runs in an empty folder of its own, so it may write files. Whatever follows `--` goes to accsh:

    tools/run_folder.py build/accsh suite/Tests --device cpu -- -DSEED=1
"""

import argparse
import sys
import tempfile
from pathlib import Path

import harness


def problem_of(program: Path, command: list[str | Path], seconds: float) -> str | None:
    with tempfile.TemporaryDirectory() as scratch:
        result = harness.run([*command, program.resolve()], seconds, Path(scratch))
    if result.status != 0:
        return result.summary()
    expected = program.with_name(program.name + ".expected")
    if not expected.exists():
        return None
    return harness.first_difference(result.output, expected.read_bytes().decode(errors="replace"))


def run_folder(folder: Path, pattern: str, command: list[str | Path], seconds: float, jobs: int) -> int:
    programs = sorted(folder.glob(pattern))
    return harness.check_all(programs, lambda program: problem_of(program, command, seconds), jobs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("accsh", type=harness.executable)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", default="*.c", help="a pattern for the names of the files (default: *.c)")
    parser.add_argument("--seconds", type=float, default=60, help="the time limit of one program")
    harness.add_jobs_option(parser)
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:split])

    command = [options.accsh, "--device", options.device, *sys.argv[split + 1:]]
    return run_folder(options.folder, options.only, command, options.seconds, options.jobs)


if __name__ == "__main__":
    sys.exit(main())
