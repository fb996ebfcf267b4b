"""An application takes accsh in with FetchContent, from a git repository of the files as they are now."""

import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from project import APPLICATION_OUTPUT, BUILD, ROOT, build_project, run, settings

# The settings that shape a compiler's command.
SHAPING = (r"CMAKE_(?:BUILD_TYPE|\w+_FLAGS\w*|DISABLE_PRECOMPILE_HEADERS)"
           r"|ACCSH_(?:WERROR|DEVICE_MATH|LLVM_CONFIG|LIBDEVICE|LIBCLC|NVTX)")


def is_left_out(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if name.startswith(".") or Path(folder, name, "CMakeCache.txt").exists()]


class FetchContent(unittest.TestCase):
    def test_an_application_builds_and_runs(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            repository = Path(scratch, "repository")
            shutil.copytree(ROOT, repository, symlinks=True, ignore=is_left_out)
            run("git", "init", "--initial-branch=main", cwd=repository)
            run("git", "add", ".", cwd=repository)
            run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false",
                "commit", "--message=All", cwd=repository)

            launcher = ";".join([sys.executable, "-SB", str(ROOT / "tests/package/reuse_objects.py"), str(BUILD)])
            options = settings(SHAPING) | {"ACCSH_URL": repository.as_uri(), "CMAKE_CXX_COMPILER_LAUNCHER": launcher}
            build = build_project(ROOT / "tests/package/application", Path(scratch), options)
            self.assertEqual(run(build / "application"), APPLICATION_OUTPUT)
            self.assertFalse((build / "_deps/accsh-build/shell").exists())


if __name__ == "__main__":
    unittest.main()
