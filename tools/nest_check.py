#!/usr/bin/env python3
"""Runs seeded random loop nests through accsh, and lists those that disagree with sequential execution.

    tools/nest_check.py build/accsh --device cpu --count 200
    tools/nest_check.py build/accsh --first 17 --count 1 --keep /tmp/nests
    tools/nest_check.py build/accsh --device gpu --host native --patterns 3000000
"""

import argparse
import sys
import tempfile
from pathlib import Path

import harness
import nest_generator
import pattern_generator
import run_folder

SECONDS = 120


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("accsh", type=harness.executable)
    parser.add_argument("--device", default="interp")
    parser.add_argument("--host", default="interp")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--patterns", type=int, metavar="CELLS", help="make the nests that the plan tunes instead, "
                        "over arrays of about this size; 40000 fill the emulator, and 3000000 a large GPU")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the programs in this folder")
    harness.add_jobs_option(parser)
    options = parser.parse_args()

    command = [options.accsh, "--device", options.device, "--host", options.host]
    if harness.lacks_device(command):
        print(f"skipped: there is no {options.device}")
        return harness.SKIPPED
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        programs = []
        for seed in range(options.first, options.first + options.count):
            programs.append(folder / f"nest_{seed}.c")
            programs[-1].write_text(pattern_generator.program(seed, options.patterns) if options.patterns
                                    else nest_generator.program(seed))
        return harness.check_all(programs, lambda each: run_folder.problem_of(each, command, SECONDS), options.jobs)


if __name__ == "__main__":
    sys.exit(main())
