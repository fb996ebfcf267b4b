"""Runs each example of docs/python.md, and compares what it prints; and the magic's other uses."""

import contextlib
import importlib
import io
import re
import tempfile
import unittest
from pathlib import Path
from typing import Any

import accsh

PAGE = (Path(__file__).resolve().parents[2] / "docs/python.md").read_text()
BLOCKS = re.findall(r"(?ms)^```(\w*)\n(.*?)^```\n", PAGE)


class Page(unittest.TestCase):
    def check(self, language: str, run: Any) -> None:
        examples = [text for kind, text in BLOCKS if kind == language]
        self.assertNotEqual(examples, [])
        for example in examples:
            with contextlib.redirect_stdout(io.StringIO()) as output:
                run(example)
            self.assertEqual(output.getvalue().splitlines(), re.findall("# prints: (.*)", example), example)

    def start_ipython(self) -> Any:
        """It is imported by name, as some versions have no types."""
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        config = importlib.import_module("traitlets.config").Config({"HistoryManager": {"enabled": False}})
        return importlib.import_module("IPython").InteractiveShell(config=config, ipython_dir=folder.name)

    def test_every_block_has_a_test(self) -> None:
        self.assertEqual({kind for kind, _ in BLOCKS}, {"python", "ipython", "sh"})  # pip_test.py has the last.

    def test_python(self) -> None:
        names: dict[str, object] = {}
        self.check("python", lambda example: exec(example, names))

    def test_ipython(self) -> None:
        shell = self.start_ipython()
        self.check("ipython", lambda example: shell.run_cell(example).raise_error())

    def test_cells_with_the_same_options_are_one_script(self) -> None:
        shell = self.start_ipython()
        shell.run_line_magic("load_ext", "accsh")
        shell.run_cell_magic("acc", "--check", "int base = 4; int hidden(void) { return 0; }")
        shell.user_ns["hidden"] = "mine"
        shell.run_cell_magic("acc", "--check", "int more(void) { return base + 1; }")
        self.assertEqual((shell.user_ns["more"](), shell.user_ns["hidden"]), (5, "mine"))
        for line, kind, place in ("", "undeclared", 2), ("--fast", "usage", 0):
            with self.assertRaises(accsh.Error) as caught:
                shell.run_cell_magic("acc", line, "base++;")
            self.assertEqual((caught.exception.kind, caught.exception.line), (kind, place))


if __name__ == "__main__":
    unittest.main()
