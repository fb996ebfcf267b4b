#!/usr/bin/env python3
"""Compares accsh with gcc on random programs from Csmith (Debian: csmith and libcsmith-dev).

    tools/csmith_check.py run build/accsh --device cpu --count 500
    tools/csmith_check.py run build/tests/accsh-simt --device gpu --count 100 --serial
    tools/csmith_check.py run build/accsh --device cpu --kernels
    tools/csmith_check.py run build/accsh --device interp --kernels --no-pointers
    tools/csmith_check.py generate programs --count 100 --serial

With --kernels, a device with memory of its own needs --no-pointers: Csmith's loops store addresses that the code
after them uses, and those would be the device's.

A generated folder holds the programs, their headers and gcc's checksums, so that run_folder.py can run it on a
machine that has neither Csmith nor gcc.
"""

import argparse
import re
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
from run_folder import run_folder

HEADERS = Path("/usr/include/csmith")
WORK = "    func_1();\n"
# Some of Csmith's programs never end. The rest take milliseconds.
SECONDS_UNDER_GCC = 0.3


def output_of(command: list[str | Path], folder: Path) -> str:
    result = harness.run(command, folder=folder)
    if result.status != 0:
        raise SystemExit(f"{command[0]} failed with {result.summary()}")
    return result.output


def is_structured(inside: str, outside: str) -> bool:
    """Whether no jump enters or leaves a loop. A `break` is no such jump, as it goes to the end of its own loop."""
    def targets(text: str) -> set[str]:
        return set(re.findall(r"\bgoto (\w+);", text))

    labels = set(re.findall(r"^(lbl_\d+):", inside, re.MULTILINE))
    return not re.search(r"\breturn\b", inside) and targets(inside) <= labels and not targets(outside) & labels


def with_kernels(text: str) -> str:
    """Puts the outermost loops that can be a region under `kernels`, except those of `main`, which print."""
    pieces, done = [], 0
    for loop in re.compile(r"^ +for \(", re.MULTILINE).finditer(text, 0, text.index("int main")):
        start = loop.start()
        # Csmith indents every body, and gives each brace a line of its own.
        indent = loop[0].removesuffix("for (")
        whole = re.compile(rf".*\n(?:{indent}{{(?s:.*?)\n{indent}}}\n|(?:{indent} .*\n)+)").match(text, start)
        if start >= done and whole and is_structured(whole[0], text[:start] + text[whole.end():]):
            pieces += [text[done:start], "#pragma acc kernels\n", whole[0]]
            done = whole.end()
    return "".join(pieces) + text[done:]


def write_program(folder: Path, seed: int, options: argparse.Namespace) -> bool:
    """Writes the program of one seed with its expected output, unless it does not end or lacks a loop that is needed."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        text = output_of(["csmith", "--seed", str(seed), "--no-argc", "--max-funcs", str(options.functions),
                          *["--no-pointers"] * options.no_pointers], scratch)
        if options.kernels:
            text = with_kernels(text)
            if "#pragma acc" not in text:
                return False
        (scratch / "program.c").write_text(text)
        output_of(["gcc", "-w", "-fwrapv", "-I", HEADERS, "program.c", "-o", "program"], scratch)
        reference = harness.run([scratch / "program"], SECONDS_UNDER_GCC)
    if reference.status != 0:
        return False
    if options.serial:
        if text.count(WORK) != 1:
            raise SystemExit(f"the program of seed {seed} does not call func_1 as expected")
        text = text.replace(WORK, "#pragma acc serial\n" + WORK)
    (folder / f"seed{seed:05}.c").write_text(text)
    (folder / f"seed{seed:05}.c.expected").write_text(reference.output)
    return True


def generate(folder: Path, options: argparse.Namespace) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for header in HEADERS.glob("*.h"):
        shutil.copy(header, folder)
    first, missing = options.seed, options.count
    with ThreadPoolExecutor(options.jobs) as pool:
        while missing > 0:
            seeds = range(first, first + missing)
            missing -= sum(pool.map(lambda seed: write_program(folder, seed, options), seeds))
            first = seeds.stop


def parse_options() -> argparse.Namespace:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--count", type=int, default=100, help="how many programs (default: 100)")
    common.add_argument("--seed", type=int, default=1, help="the first seed (default: 1)")
    common.add_argument("--functions", type=int, default=10, help="the most functions in a program (default: 10)")
    regions = common.add_mutually_exclusive_group()
    regions.add_argument("--serial", action="store_true", help="do each program's work in an acc serial region")
    regions.add_argument("--kernels", action="store_true", help="put each program's loops in acc kernels regions")
    common.add_argument("--no-pointers", action="store_true", help="make programs without pointers")
    harness.add_jobs_option(common)

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("generate", parents=[common], help="write programs").add_argument("folder", type=Path)
    run = actions.add_parser("run", parents=[common], help="write programs and run them")
    run.add_argument("accsh", type=harness.executable)
    run.add_argument("--device", default="auto")
    run.add_argument("--host", default="auto")
    run.add_argument("--compile-after", metavar="N", help="switch tiers after so many turns")
    run.add_argument("--seconds", type=float, default=120, help="the time limit of one program")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    if not (shutil.which("csmith") and HEADERS.is_dir()):
        raise SystemExit("Csmith is missing: install csmith and libcsmith-dev")
    if options.action == "generate":
        generate(options.folder, options)
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        generate(Path(scratch), options)
        command = [options.accsh, "--device", options.device, "--host", options.host]
        command += ["--compile-after", options.compile_after] if options.compile_after else []
        return run_folder(Path(scratch), "*.c", command, options.seconds, options.jobs)


if __name__ == "__main__":
    sys.exit(main())
