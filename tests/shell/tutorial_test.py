"""Follows the tutorial's pages as a reader would: saves the program, makes each change and runs each command."""

import re
import shlex
import subprocess
import unittest

from command import ACCSH, ROOT, CommandTest
from diagnostics_test import version


class Tutorial(CommandTest):
    def replay(self, commands: str) -> None:
        for step in commands.split("$ accsh ")[1:]:
            arguments, _, expected = step.partition("\n")
            result = subprocess.run([ACCSH, *shlex.split(arguments)], cwd=self.folder, env=self.environment,
                                    stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300)
            pattern = ".*".join(map(re.escape, expected.split("…")))
            self.assertRegex(result.stdout, re.compile(rf"\A{pattern}\Z", re.DOTALL))

    def follow(self, page: str, file: str) -> None:
        blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
        self.assertEqual({language for language, _ in blocks}, {"c", "diff", "console"})
        program = ""
        for language, text in blocks:
            if language == "console":
                self.write(file, program)
                self.replay(text)
            elif language == "diff":
                self.assertEqual(program.count(version(text, "+")), 1)
                program = program.replace(version(text, "+"), version(text, "-"))
            else:
                program = text

    def test_the_tutorial(self) -> None:
        self.follow("tutorial.md", "plate.acc")

    def test_the_hunt_for_a_wrong_number(self) -> None:
        self.follow("debugging.md", "river.acc")

    def test_the_first_example_of_the_readme(self) -> None:
        program = re.findall(r"```c\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[0]
        self.assertAlmostEqual(float(self.accsh(self.write("dot.acc", program)).stdout), 1 << 24, delta=2)


if __name__ == "__main__":
    unittest.main()
