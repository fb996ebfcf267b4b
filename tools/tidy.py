#!/usr/bin/env python3
"""Runs clang-tidy on every C++ file of the project that a finished build compiled.

A clean file is remembered under the user's cache folder, by a hash of all that the verdict depends on.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import sys
from pathlib import Path

import harness

ROOT = Path(__file__).resolve().parent.parent
CLANG_TIDY = "clang-tidy-22"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "accsh-tidy"

# What names the input and the outputs, and g++'s precompiled headers, which clang cannot read.
NOT_FOR_CLANG = re.compile(r" (-o|-c|-MT|-MF) \S+| -MD| -Winvalid-pch| -include \S*cmake_pch\S*")


def members_of(file: Path) -> list[Path]:
    """The files of a batch are checked one by one, which also shows that each includes what it uses."""
    if file.parent.name != "Unity":
        return [file]
    return [Path(name) for name in re.findall(r'#include "(.+)"', file.read_text())]


def commands_of(build: Path) -> dict[Path, list[str]]:
    """The compiler and its flags for each source file, leaving out those that the build generated."""
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {source: shlex.split(NOT_FOR_CLANG.sub("", entry["command"]))
                for entry in entries for source in members_of(Path(entry["file"]))}
    return {source: command for source, command in commands.items()
            if source.suffix == ".cpp" and not source.is_relative_to(build)}


def problem_of(source: Path, command: list[str], settings: str) -> str | None:
    # Comments and macro definitions stay in the text, as clang-tidy reads both.
    text = harness.run([*command, "-E", "-P", "-C", "-fdirectives-only", source])
    if text.status != 0:
        return text.errors
    everything = "\n".join([settings, *command, text.output]).replace(str(ROOT), "")
    verdict = CACHE / hashlib.sha256(everything.encode()).hexdigest()
    if verdict.exists():
        return None
    # The build's compiler is the judge of warnings, and the flags are chosen for it.
    result = harness.run([CLANG_TIDY, "--quiet", source, "--", *command[1:], "-w"])
    if result.status != 0:
        return "\n" + (result.output or result.errors)
    verdict.touch()
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("only", type=Path, nargs="*", default=[ROOT], help="files or folders (default: all)")
    harness.add_jobs_option(parser)
    options = parser.parse_intermixed_args()

    CACHE.mkdir(parents=True, exist_ok=True)
    settings = harness.run([CLANG_TIDY, "--version"]).output + (ROOT / ".clang-tidy").read_text()
    commands = commands_of(options.build.resolve())
    sources = [source for source in sorted(commands)
               if any(source.is_relative_to(path.resolve()) for path in options.only)]
    return harness.check_all(sources, lambda source: problem_of(source, commands[source], settings), options.jobs)


if __name__ == "__main__":
    sys.exit(main())
