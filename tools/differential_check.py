#!/usr/bin/env python3
"""Runs seeded random programs through accsh, and lists those that print something else than under gcc.

gcc ignores the directives, which are all meant to give the sequential result. Whatever follows `--` goes to accsh:

    tools/differential_check.py build/accsh --device interp --device cpu --count 500 --keep failures
    tools/differential_check.py build/accsh --device interp --count 100 -- --host native
    tools/differential_check.py build/accsh --device cpu --each-pass-off --cache build/differential
    tools/differential_check.py build/accsh --kind transfers --count 200
    tools/differential_check.py build/accsh-simt --device gpu --kind traces
    tools/differential_check.py build/accsh --device cpu --reduce 17
"""

import argparse
import hashlib
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import harness
from differential import reducer, regions, shapes, solvers, transfers, tree
from differential.traces import kernels, steps

GCC = ["gcc", "-std=c11", "-O0", "-w"]
GENERATORS: dict[str, Callable[[int], tree.Node]] = {
    "regions": regions.program, "transfers": transfers.program, "shapes": shapes.program, "solvers": solvers.program,
    "large-shapes": lambda seed: shapes.program(seed, is_large=True),
    "traces": steps.program, "large-traces": lambda seed: steps.program(seed, is_large=True)}
KIND_ARGUMENTS = {"traces": ["--fuse-always"], "large-traces": ["--fuse-always"], "solvers": ["--fuse-always"]}
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]


class OracleError(Exception):
    """gcc gives no output to compare with. That is a fault of the generator, or of the installation."""


class NoOracle(Exception):
    """gcc is missing, and the cache does not have the output."""


@dataclass(frozen=True)
class Problem:
    kind: str  # What has to stay the same while a program is reduced.
    text: str


def fault_line(program: Path) -> int | None:
    """The line at which accsh has to stop the program, if there is one. Under gcc it ends just before."""
    lines = program.read_text().splitlines()
    return next((number for number, line in enumerate(lines, 1) if line.endswith(kernels.FAULT_MARK)), None)


@dataclass(frozen=True)
class Checker:
    options: argparse.Namespace
    scratch: Path

    def write(self, text: str, name: str) -> Path:
        program = self.scratch / f"{name}.c"
        program.write_text(text)
        return program

    def expected_output(self, program: Path) -> str:
        """The cache goes by the text, so a change to the generator cannot meet a stale output."""
        command = GCC + SANITIZERS * self.options.sanitize
        key = hashlib.sha256(" ".join(command).encode() + program.read_bytes()).hexdigest()[:32]
        cached: Path = (self.options.cache or self.scratch) / f"{key}.expected"
        if not cached.exists():
            if not shutil.which("gcc"):
                raise NoOracle
            binary = program.with_suffix("")
            result = harness.run([*command, program, "-o", binary, "-lm"])
            if result.status == 0:
                result = harness.run([binary], self.options.seconds)
                binary.unlink()
            if result.status != 0:
                raise OracleError(f"under gcc, {result.summary()}")
            # Renaming keeps another run that shares the cache from reading half a file.
            with tempfile.NamedTemporaryFile("w", dir=cached.parent, delete=False) as file:
                file.write(result.output)
            Path(file.name).replace(cached)
        return cached.read_text()

    def problem_of(self, program: Path, arguments: list[str]) -> Problem | None:
        expected = self.expected_output(program)
        result = harness.run([self.options.accsh, *arguments, program.name], self.options.seconds, self.scratch)
        summary = result.summary()
        if fault := fault_line(program):
            if result.status == 0:
                return Problem("no fault", f"line {fault} does not fault")
            has_failed = result.status != harness.FAULT or not re.search(rf"{program.name}:{fault}:.*\[bounds\]$", summary)
        else:
            has_failed = result.status != 0
        if has_failed:
            kind = re.search(r"\[[a-z-]+\]$", summary)
            return Problem(kind[0] if kind else f"exit {result.status}", summary)
        difference = harness.first_difference(result.output, expected)
        return Problem("output", difference) if difference else None

    def check(self, seed: int, runs: list[list[str]]) -> str | None:
        program = self.write(tree.render(GENERATORS[self.options.kind](seed)), f"seed{seed}")
        try:
            problems = [f"{' '.join(arguments)}: {problem.text}"
                        for arguments in runs if (problem := self.problem_of(program, arguments))]
        except OracleError as error:
            problems = [str(error)]
        if problems and self.options.keep:
            shutil.copy(program, self.options.keep)
        return "\n    ".join(problems) or None

    def reduce(self, seed: int, runs: list[list[str]]) -> int:
        """Prints the smallest program that fails as the first failing run does."""
        root, name = GENERATORS[self.options.kind](seed), f"seed{seed}"
        for arguments in runs:
            if first := self.problem_of(self.write(tree.render(root), name), arguments):
                break
        else:
            print(f"seed {seed} does not fail")
            return 0
        problems = [first]

        def still_fails(text: str) -> bool:
            problem = self.problem_of(self.write(text, name), arguments)
            if problem is None or problem.kind != problems[0].kind:
                return False
            problems.append(problem)
            return True

        text = reducer.reduce(root, still_fails)
        print(f"{text}// {' '.join(arguments)}: {problems[-1].text}")
        return 1


def optional_passes(accsh: Path) -> list[str]:
    result = harness.run([accsh, "--list-passes"])
    names = [words[0] for line in result.output.splitlines() if (words := line.split())[1:2] == ["optional"]]
    if not names:
        raise SystemExit(f"--list-passes names no optional pass ({result.summary()})")
    return names


def parse_options(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("accsh", type=harness.executable)
    parser.add_argument("--device", action="append", default=[], help="may be repeated (default: interp, or only --check)")
    parser.add_argument("--kind", choices=GENERATORS, default="regions", help="what the programs stress (default: regions)")
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="the first seed (default: 0)")
    parser.add_argument("--count", type=int, default=100, help="how many programs (default: 100)")
    parser.add_argument("--check", action="store_true", help="also run accsh --check, which must find no error")
    parser.add_argument("--each-pass-off", action="store_true", help="run once with each optional pass disabled")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the programs that fail in this folder")
    parser.add_argument("--cache", type=Path, metavar="DIR",
                        help="keep gcc's outputs here; once it has them, no gcc is needed")
    parser.add_argument("--sanitize", action="store_true", help="test the generator: build with gcc's sanitizers")
    parser.add_argument("--seconds", type=float, default=60, help="the time limit of one run (default: 60)")
    parser.add_argument("--print", type=int, metavar="SEED", help="print this program, and stop")
    parser.add_argument("--reduce", type=int, metavar="SEED", help="print the smallest part of this program that fails")
    harness.add_jobs_option(parser)
    return parser.parse_args(arguments)


def main() -> int:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parse_options(sys.argv[1:split])
    if options.print is not None:
        print(tree.render(GENERATORS[options.kind](options.print)), end="")
        return 0

    for device in options.device:
        if harness.lacks_device([options.accsh, "--device", device]):
            print(f"skipped: there is no {device}")
            return harness.SKIPPED
    modes = [["--device", device] for device in options.device] + [["--check"]] * options.check or [["--device", "interp"]]
    variants = [["--disable-pass", name] for name in optional_passes(options.accsh)] if options.each_pass_off else [[]]
    runs = [[*mode, *variant, *KIND_ARGUMENTS.get(options.kind, []), *sys.argv[split + 1:]]
            for mode in modes for variant in variants]
    for folder in (options.keep, options.cache):
        if folder:
            folder.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch:
        checker = Checker(options, Path(scratch))
        try:
            if options.reduce is not None:
                return checker.reduce(options.reduce, runs)
            seeds = range(options.first, options.first + options.count)
            return harness.check_all(seeds, lambda seed: checker.check(seed, runs), options.jobs)
        except NoOracle:
            print("skipped: there is no gcc")
            return harness.SKIPPED


if __name__ == "__main__":
    sys.exit(main())
