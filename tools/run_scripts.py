#!/usr/bin/env python3
"""Runs script tests on one device, and lists those that fall short.

A script says what it expects in comments:

    // out: TEXT               a line of standard output; all lines are given, in order
    // error: KIND [TEXT]      this line is reported, with TEXT in the message
    // warning: KIND [TEXT]    the same for a warning; a diagnostic that is not expected fails the test
    // exit: N                 the exit status: by default 0, or 65 or 70 if an error is expected
    // needs: separate-memory  the test is left out on cpu
    // options: ...            options for accsh, which runs in the script's folder

The device `ptx` runs nothing: it has ptxas assemble each kernel. Without a GPU, or without ptxas, the exit
status is 77. To test on the emulator, name accsh-simt and the device gpu.
"""

import argparse
import re
import shlex
import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import harness

HOSTS = {name: ("--host", name) for name in ("interp", "native", "auto")} | {"switching": ("--compile-after", "1")}
SCRIPTS = Path(__file__).resolve().parent.parent / "tests" / "scripts"
COMPILE_ERROR, FAULT = 65, 70
ARCHITECTURE = "sm_80"

MARKER = re.compile(r"// (out|error|warning|exit|needs|options):(?: |$)(.*?)(?= // (?:out|error|warning):|$)")
DIAGNOSTIC = re.compile(r"^(?:(.+?):(\d+):\d+|accsh): (error|warning): (.*) \[([a-z-]+)\]$", re.MULTILINE)


@dataclass(frozen=True)
class Diagnostic:
    line: int  # 0 if it is not in the script
    severity: str
    kind: str
    text: str

    def fulfils(self, wanted: "Diagnostic") -> bool:
        same = (self.line, self.severity, self.kind) == (wanted.line, wanted.severity, wanted.kind)
        return same and wanted.text in self.text

    def __str__(self) -> str:
        return f"{self.severity} [{self.kind}] on line {self.line}: {self.text}"


@dataclass
class Script:
    path: Path
    output: str = ""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    statuses: tuple[int, ...] = ()
    needs_separate_memory: bool = False
    options: list[str] = field(default_factory=list)

    def run(self, command: list[str | Path], seconds: float) -> harness.Result:
        return harness.run([*command, *self.options, self.path.name], seconds, self.path.parent)


@dataclass(frozen=True)
class Run:
    script: Script
    flags: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join([f"{self.script.path.parent.name}/{self.script.path.name}", *self.flags])


def read_script(path: Path) -> Script:
    script = Script(path)
    for number, line in enumerate(path.read_text(errors="replace").split("\n"), start=1):
        for word, text in MARKER.findall(line):
            if word == "out":
                script.output += text + "\n"
            elif word == "exit":
                script.statuses = (int(text),)
            elif word == "options":
                script.options += shlex.split(text)
            elif word == "needs":
                if text != "separate-memory":
                    raise SystemExit(f"{path}:{number}: a script cannot need '{text}'")
                script.needs_separate_memory = True
            else:
                kind, _, message = text.partition(" ")
                script.diagnostics.append(Diagnostic(number, word, kind, message.strip()))
    if not script.statuses:
        fails = any(wanted.severity == "error" for wanted in script.diagnostics)
        script.statuses = (COMPILE_ERROR, FAULT) if fails else (0,)
    return script


def diagnostics_problem(script: Script, errors: str) -> str | None:
    reported = [Diagnostic(int(line) if file == script.path.name else 0, severity, kind, text)
                for file, line, severity, text, kind in DIAGNOSTIC.findall(errors)
                if kind != "precision"]  # Only a GPU gives that warning.
    problems = [f"unexpected {found}" for found in reported
                if not any(found.fulfils(wanted) for wanted in script.diagnostics)]
    problems += [f"missing {wanted}" for wanted in script.diagnostics
                 if not any(found.fulfils(wanted) for found in reported)]
    return "; ".join(problems[:3]) or None


def behaviour_problem(script: Script, result: harness.Result) -> str | None:
    if result.status not in script.statuses:
        return result.summary()
    return diagnostics_problem(script, result.errors) or harness.first_difference(result.output, script.output)


def ptx_problem(script: Script, result: harness.Result, ptxas: str) -> str | None:
    if result.status != 0:
        return None if result.status == COMPILE_ERROR and COMPILE_ERROR in script.statuses else result.summary()
    if re.search(r"\btrap;", result.output):
        return "its PTX has a trap, which would end CUDA for the whole process"
    if not result.output:
        return None
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "kernels.ptx").write_text(result.output)
        assembly = harness.run([ptxas, f"-arch={ARCHITECTURE}", "-O1", "kernels.ptx"], folder=Path(scratch))
    return assembly.summary() if assembly.status != 0 else None


def check_ptx(scripts: list[Script], options: argparse.Namespace) -> int:
    ptxas = shutil.which("ptxas") or shutil.which("/usr/local/cuda/bin/ptxas")
    if ptxas is None:
        print("skipped: ptxas is not installed")
        return harness.SKIPPED

    def problem_of(run: Run) -> str | None:
        return ptx_problem(run.script, run.script.run([options.accsh, *run.flags], options.seconds), ptxas or "")

    flags = ("--emit", "ptx", "--arch", ARCHITECTURE)
    return harness.check_all([Run(script, flags) for script in scripts], problem_of, options.jobs)


def check_behaviour(scripts: list[Script], options: argparse.Namespace) -> int:
    probe = harness.run([options.accsh, "--device", options.device, "-e", ";"], options.seconds)
    if options.device == "gpu" and probe.status == harness.NO_DEVICE:
        print(f"skipped: {probe.summary()}")
        return harness.SKIPPED

    def problem_of(run: Run) -> str | None:
        return behaviour_problem(run.script, run.script.run([options.accsh, *run.flags], options.seconds))

    runs = [Run(script, ("--verify-ir", "--device", options.device, *HOSTS[host]))
            for script in scripts if not (script.needs_separate_memory and options.device == "cpu")
            for host in options.host or ["interp", "native", *["switching"] * (options.device == "cpu")]]
    return harness.check_all(runs, problem_of, options.jobs) if runs else harness.SKIPPED


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("accsh", type=harness.executable)
    parser.add_argument("paths", type=Path, nargs="*", default=[SCRIPTS],
                        help="scripts, or folders of them (default: tests/scripts)")
    parser.add_argument("--device", choices=["interp", "cpu", "gpu", "ptx"], default="interp")
    parser.add_argument("--host", choices=list(HOSTS), action="append",
                        help="may be repeated (default: interp and native, and on cpu switching)")
    parser.add_argument("--seconds", type=float, default=120, help="the time limit of one script")
    harness.add_jobs_option(parser)
    options = parser.parse_intermixed_args()

    scripts = [read_script(file) for path in options.paths
               for file in (sorted(path.rglob("*.acc")) if path.is_dir() else [path])]
    if not scripts:
        parser.error("there is no script there")
    return (check_ptx if options.device == "ptx" else check_behaviour)(scripts, options)


if __name__ == "__main__":
    sys.exit(main())
