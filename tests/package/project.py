"""The build that the environment variable ACCSH_BUILD names, and how to build applications against it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ACCSH_BUILD", ROOT / "build")).resolve()
APPLICATION_OUTPUT = "90000 300 bounds 5\n"
REUSING_LAUNCHER = ";".join([sys.executable, "-SB", str(ROOT / "tests/package/reuse_objects.py"), str(BUILD)])

# The settings that shape a compiler's command.
SHAPING = (r"CMAKE_(?:BUILD_TYPE|\w+_FLAGS\w*|DISABLE_PRECOMPILE_HEADERS)"
           r"|ACCSH_(?:WERROR|DEVICE_MATH|LLVM_CONFIG|LIBDEVICE|LIBCLC|NVTX)")


def is_left_out(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if name.startswith(".") or Path(folder, name, "CMakeCache.txt").exists()]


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


def make_repository(folder: Path) -> Path:
    """A git repository of the files as they are now."""
    repository = folder / "repository"
    shutil.copytree(ROOT, repository, symlinks=True, ignore=is_left_out)
    run("git", "init", "--initial-branch=main", cwd=repository)
    run("git", "add", ".", cwd=repository)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false",
        "commit", "--message=All", cwd=repository)
    return repository
