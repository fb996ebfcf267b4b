#!/usr/bin/env python3
"""Runs the fuzz targets of tests/fuzz, seeded from the project's own samples and tests.

BUILD is a folder that was configured with ACCSH_SANITIZE=address. Each target keeps its corpus, its log and any
input that fails in BUILD/fuzz/TARGET. To try such an input again: ACCSH_FUZZ=TARGET BUILD/tests/fuzz/accsh-fuzz FILE
"""

import argparse
import ast
import itertools
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import harness

ROOT = Path(__file__).resolve().parent.parent
LONGEST = 4096


def scripts() -> list[bytes]:
    return [path.read_bytes() for folder in ("samples", "tests") for path in sorted((ROOT / folder).rglob("*.acc"))]


def short_scripts() -> list[bytes]:
    texts = (re.sub(rb"[ \t]*// .*", b"", script) for script in scripts())
    return [text for text in texts if len(text) <= LONGEST]


def directives() -> list[bytes]:
    """Runs of a script's directives, with the names of the target's own program."""
    runs = (re.findall(rb"#pragma ((?:acc|omp) .*)", script) for script in short_scripts())
    texts = (b"\n".join(run[start:start + 3]) for run in runs for start in range(0, len(run), 3))
    return [re.sub(rb"(?<=[(:, ])[A-Za-z_]\w*(?=\[)", b"x", text) for text in texts]


def strings_of(test: str) -> list[bytes]:
    nodes = ast.walk(ast.parse((ROOT / "tests" / test).read_text("utf-8")))
    return [node.value.encode() for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def npy_files() -> list[bytes]:
    kinds = itertools.product(["|b1", "<i2", ">u8", "<f2", ">f4", "<f16", "<c8"], [False, True], [(), (3,), (2, 3, 1)])
    headers = (repr({"descr": kind, "fortran_order": order, "shape": shape}).encode() for kind, order, shape in kinds)
    return [b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + bytes(range(96)) for header in headers]


SEEDS: dict[str, Callable[[], list[bytes]]] = {
    "preprocessor": lambda: short_scripts() + strings_of("shell/command_line_test.py"),
    "c": short_scripts,
    "directives": directives,
    "programs": short_scripts,
    "npy": npy_files,
    "csv": lambda: strings_of("shell/csv_test.py"),
}


def problem_of(target: str, build: Path, minutes: float) -> str | None:
    folder = build / "fuzz" / target
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[target]()):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    command = [str(build / "tests" / "fuzz" / "accsh-fuzz"), "corpus", f"-max_total_time={round(60 * minutes)}",
               f"-max_len={LONGEST}", "-timeout=60", "-rss_limit_mb=6000", "-print_final_stats=1"]
    # ASan would take 15 MB for each thread's fake stack, and a script may start 1,024 threads.
    environment = os.environ | {"ACCSH_FUZZ": target, "ASAN_OPTIONS": "max_uar_stack_size_log=16"}
    with (folder / "log").open("w") as log:
        status = subprocess.run(command, cwd=folder, env=environment, stderr=log).returncode
    report = (folder / "log").read_text(errors="replace")
    print(f"{target}: {''.join(re.findall(r'number_of_executed_units: (.*)', report))} inputs", flush=True)
    return None if status == 0 else f"see {folder / 'log'}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("--targets", nargs="+", choices=SEEDS, default=list(SEEDS))
    parser.add_argument("--minutes", type=float, default=20, help="for each target (default: 20)")
    harness.add_jobs_option(parser)
    options = parser.parse_args()
    build = options.build.resolve()
    return harness.check_all(options.targets, lambda target: problem_of(target, build, options.minutes), options.jobs)


if __name__ == "__main__":
    sys.exit(main())
