"""pip makes a wheel of a git repository of the files as they are now, and installs it away from them."""

import shlex
import sys
import tempfile
import unittest
from pathlib import Path

from project import REUSING_LAUNCHER, SHAPING, make_repository, run, setting, settings

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
PROGRAM = """
import accsh, importlib.metadata
print(accsh.compile("int twice(int n) { return 2 * n; }").twice(21), importlib.metadata.version("accsh"))
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libaccsh" in line})
"""


class Pip(unittest.TestCase):
    def test_the_installed_package_needs_nothing_else(self) -> None:
        options = settings(SHAPING) | {"CMAKE_CXX_COMPILER_LAUNCHER": REUSING_LAUNCHER}
        with tempfile.TemporaryDirectory() as scratch:
            repository = make_repository(Path(scratch))
            run(*PIP, "wheel", "--no-index", "--wheel-dir", scratch, f"git+{repository.as_uri()}",
                CMAKE_ARGS=shlex.join(f"-D{name}={value}" for name, value in options.items()),
                CMAKE_GENERATOR=setting("CMAKE_GENERATOR"), CXX=setting("CMAKE_CXX_COMPILER"))
            (wheel,) = Path(scratch).glob("*.whl")
            site = Path(scratch, "site")
            run(*PIP, "install", "--no-index", "--target", site, wheel)

            answer, library = run(sys.executable, "-c", PROGRAM, cwd=site).splitlines()
            self.assertEqual(answer, f"42 {setting('CMAKE_PROJECT_VERSION')}")
            self.assertEqual(Path(library).parent, site / "accsh")
            self.assertTrue((site / "accsh/py.typed").exists() and (site / "accsh/_native.pyi").exists())


if __name__ == "__main__":
    unittest.main()
