"""Runs the accsh that the environment variable ACCSH names, by default build/accsh."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ACCSH = Path(os.environ.get("ACCSH", ROOT / "build" / "accsh")).resolve()
USAGE_ERROR, COMPILE_ERROR, FAULT = 64, 65, 70

Result = subprocess.CompletedProcess[str]


class CommandTest(unittest.TestCase):
    """Each test has an empty folder, in which accsh runs."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("ACC_")}

    def write(self, name: str, text: str) -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return name

    def accsh(self, *arguments: str | Path, stdin: str = "", status: int = 0) -> Result:
        result = subprocess.run([ACCSH, *arguments], cwd=self.folder, env=self.environment, input=stdin,
                                capture_output=True, encoding="utf-8", errors="replace", timeout=300)
        self.assertEqual(result.returncode, status, result.stderr)
        return result
