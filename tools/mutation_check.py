#!/usr/bin/env python3
"""Takes one clause or directive at a time out of valid programs, and counts the mutants that --check reports.

A data clause is also halved (`copy` becomes `copyin`, and `copyout`), as inference mends most that are removed.
A mutant that --check passes is run on each --oracle. It is *harmless* if it prints what the original does
there, and otherwise *missed*, unless it has drawn a warning. The test fails if fewer than 95 % of the reported
and the missed are reported, or if an original has a finding.

    tools/mutation_check.py build/accsh tests/check/valid --oracle "build/tests/accsh-simt --device gpu"
"""

import argparse
import re
import shlex
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import harness

COMPILE_ERROR, FAULT = 65, 70
SECONDS = 60
LEAST_SHARE = 0.95

PRAGMA = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+(?:acc|omp)[ \t]+((?:.*\\\n)*.*)$", re.MULTILINE)
REMOVABLE = re.compile(r"(atomic|update|wait|enter data|exit data|critical|barrier|single|master|target update)\b")
ARGUMENTS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
CLAUSE = re.compile(rf"\b(?:(reduction|private|firstprivate|copy|copyin|copyout|create|attach|wait|map)"
                    rf"\s*{ARGUMENTS}|(seq|finalize)\b)")
HALVES = {"copy": ["copyin", "copyout"], "copyin": ["create"], "copyout": ["create"]}


@dataclass(frozen=True)
class Mutant:
    original: Path
    line: int
    change: str
    text: str

    def __str__(self) -> str:
        return f"{self.original.name}:{self.line}: {self.change}"


def changes_of(directive: str) -> Iterator[tuple[str, str | None]]:
    """What is done to a directive, and what then follows `acc` or `omp`; None if nothing is left."""
    if whole := REMOVABLE.match(directive):
        yield f"no '{whole[1]}'", None
    if directive.startswith(("routine", "wait")):
        return
    for clause in CLAUSE.finditer(directive):
        before, after = directive[:clause.start()], directive[clause.end():]
        yield f"no '{clause[0]}'", before + after
        for half in HALVES.get(clause[1], []):
            leaving = "delete" if directive.startswith("exit") else half
            yield f"'{leaving}' for '{clause[0]}'", before + leaving + clause[0][len(clause[1]):] + after


def mutants_of(path: Path) -> Iterator[Mutant]:
    text = path.read_text()
    for pragma in PRAGMA.finditer(text):
        for change, rest in changes_of(pragma[1]):
            head = text[:pragma.start()] if rest is None else text[:pragma.start(1)] + rest
            yield Mutant(path, text.count("\n", 0, pragma.start()) + 1, change, head + text[pragma.end():])


@dataclass
class Judge:
    check: list[str | Path]
    oracles: list[list[str | Path]]

    @staticmethod
    def run(command: list[str | Path], original: Path, text: str) -> harness.Result:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, original.name).write_text(text)
            return harness.run([*command, "-I", original.parent.resolve(), original.name], SECONDS, Path(scratch))

    def outputs(self, original: Path, text: str) -> list[tuple[int, str]]:
        results = [self.run(oracle, original, text) for oracle in self.oracles]
        return [(result.status, result.output) for result in results]

    def verdict(self, mutant: Mutant, expected: list[tuple[int, str]]) -> str:
        result = self.run(self.check, mutant.original, mutant.text)
        if result.status == COMPILE_ERROR:
            return "refused"
        if result.status == FAULT:
            return "reported"
        if self.outputs(mutant.original, mutant.text) == expected:
            return "harmless"
        original = self.run(self.check, mutant.original, mutant.original.read_text())
        return "reported" if result.errors.count(": warning: ") > original.errors.count(": warning: ") else "missed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("accsh", type=harness.executable)
    parser.add_argument("paths", type=Path, nargs="+", help="programs that always print the same, or folders of them")
    parser.add_argument("--oracle", action="append", type=shlex.split, default=[], metavar="COMMAND",
                        help="another way to run a program, beside the interpreter; may be repeated")
    parser.add_argument("--verbose", action="store_true", help="list the harmless mutants too")
    harness.add_jobs_option(parser)
    options = parser.parse_intermixed_args()

    oracles = [[harness.executable(program), *rest] for program, *rest in options.oracle]
    judge = Judge([options.accsh, "--check"], [[options.accsh, "--device", "interp"], *oracles])
    verdicts: Counter[str] = Counter()
    for path in [file for each in options.paths for file in (sorted(each.glob("*.acc")) if each.is_dir() else [each])]:
        if (result := judge.run(judge.check, path, path.read_text())).status != 0:
            print(f"{path.name} is not valid: {result.summary()}")
            return 1
        expected = judge.outputs(path, path.read_text())
        mutants = list(mutants_of(path))
        with ThreadPoolExecutor(options.jobs) as pool:
            for mutant, verdict in zip(mutants, pool.map(judge.verdict, mutants, [expected] * len(mutants))):
                verdicts[verdict] += 1
                if verdict == "missed" or (verdict == "harmless" and options.verbose):
                    print(f"{mutant}: {verdict}", flush=True)

    share = verdicts["reported"] / max(verdicts["reported"] + verdicts["missed"], 1)
    print(", ".join(f"{verdicts[name]} {name}" for name in ["reported", "missed", "harmless", "refused"]) +
          f": {share:.1%} of those that go wrong are reported")
    return 0 if share >= LEAST_SHARE else 1


if __name__ == "__main__":
    sys.exit(main())
