"""Runs each example of docs/diagnostics.md, as it is and mended, and the finding that the README shows."""

import re
import shlex
import subprocess
import unittest

from command import ACCSH, ROOT, CommandTest, Result

PAGE = (ROOT / "docs" / "diagnostics.md").read_text()
EXAMPLE = re.compile(r"(?:```diff\n(?P<diff>(?:[-+ ].*\n)+)```\n)?"
                     r"```console\n\$ (?P<command>.*)\n(?P<message>(?:[^$`\n].*\n)*)(?:\$ (?P<mend>.*)\n)?```")


def version(diff: str, left_out: str) -> str:
    return "".join(line[1:] for line in diff.splitlines(keepends=True) if not line.startswith(left_out))


def without_addresses(text: str) -> str:
    return re.sub("0x[0-9a-f]+", "0x", text)


class Diagnostics(CommandTest):
    def run_line(self, line: str, program: str) -> Result:
        """A command as the page has it, which may begin by setting a variable."""
        self.write("a.acc", program)
        words = [str(ACCSH) if word == "accsh" else word for word in shlex.split(line)]
        return subprocess.run(["env", *words], cwd=self.folder, env=self.environment, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, timeout=300)

    def check_examples(self, text: str) -> None:
        examples = list(EXAMPLE.finditer(text))
        self.assertNotEqual(examples, [])
        for example in examples:
            with self.subTest(example["message"] or example[0]):
                diff, message = example["diff"] or "", example["message"]
                wrong = self.run_line(example["command"], version(diff, "+"))
                said = without_addresses(wrong.stderr).splitlines()[:max(message.count("\n"), 1)]
                self.assertEqual(said, without_addresses(message).splitlines())
                self.assertEqual(wrong.returncode == 0, ": warning: " in message)
                mended = self.run_line(example["mend"] or example["command"], version(diff, "-"))
                self.assertEqual((mended.returncode, mended.stderr), (0, ""))

    def test_the_examples(self) -> None:
        self.check_examples(PAGE)

    def test_the_finding_in_the_readme(self) -> None:
        readme = (ROOT / "README.md").read_text()
        self.check_examples("".join(example[0] for example in EXAMPLE.finditer(readme) if example["diff"]))

    def test_every_kind_is_on_the_page(self) -> None:
        kinds = re.findall(r'X\(\w+, "([a-z-]+)"\)', (ROOT / "support" / "diagnostic.hpp").read_text())
        shown = re.findall(r"\[([a-z-]+)\]$", PAGE, re.MULTILINE) + re.findall(r"^\| `([a-z-]+)` \|", PAGE, re.MULTILINE)
        self.assertEqual(sorted(set(kinds) - set(shown)), [])


if __name__ == "__main__":
    unittest.main()
