"""The build that the environment variable ACCSH_BUILD names, and how to build applications against it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ACCSH_BUILD", ROOT / "build")).resolve()
APPLICATION_OUTPUT = "90000 300 bounds 5\n"


def run(*command: str | Path, cwd: Path | None = None, stdin: str = "", **environment: str) -> str:
    """The standard output of a command that must succeed."""
    result = subprocess.run(command, cwd=cwd, env=os.environ | environment, input=stdin, capture_output=True, text=True)
    if result.returncode != 0:
        raise AssertionError(f"{command} gave {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def settings(pattern: str) -> dict[str, str]:
    """The entries of the build's CMake cache whose names match."""
    return dict(re.findall(rf"^({pattern}):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))


def setting(name: str) -> str:
    return settings(name).get(name, "")


def build_project(source: Path, folder: Path, options: dict[str, str]) -> Path:
    """Builds a copy of a CMake project in an empty folder, and gives the build's own."""
    shutil.copytree(source, folder / "source")
    options = settings("CMAKE_CXX_COMPILER|CMAKE_GENERATOR") | options
    generator = options.pop("CMAKE_GENERATOR")
    run(setting("CMAKE_COMMAND"), "-S", folder / "source", "-B", folder / "build", "-G", generator,
        *(f"-D{name}={value}" for name, value in options.items()))
    run(setting("CMAKE_COMMAND"), "--build", folder / "build", "--parallel", "2")
    return folder / "build"
