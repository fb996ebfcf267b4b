"""Compiles and runs each example of docs/embedding.md against libaccsh, and compares what it prints.

An example in C++ is the body of a function, and all go into one program, since that is much quicker to compile.
"""

import re
import sys
import tempfile
import unittest
from pathlib import Path

from project import BUILD, ROOT, run, setting

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
PRINTS = re.compile(r"(?://|#) prints: (.*)")
PAGE = (ROOT / "docs/embedding.md").read_text()
LINK = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-laccsh"]


def examples(language: str) -> list[str]:
    return [text for kind, text in BLOCK.findall(PAGE) if kind == language]


def program_of(bodies: list[str]) -> str:
    includes = "".join(f"#include <{name}>\n" for name in ["accsh/accsh.hpp", "iostream", "numeric", "vector"])
    cases = "".join(f"case {number}: {{\n{body}}} break;\n" for number, body in enumerate(bodies))
    return f"{includes}int main(int, char** argv) {{ switch (std::stoi(argv[1])) {{\n{cases}}} }}\n"


class Examples(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.program = Path(scratch.name, "example")

    def compile(self, compiler: str, text: str, *options: str) -> None:
        run(setting(compiler), *options, "-Wall", "-Werror", f"-I{ROOT}/include", "-", "-o", self.program, *LINK,
            stdin=text)

    def check(self, example: str, output: str) -> None:
        self.assertTrue(PRINTS.search(example), example)
        self.assertEqual(output.splitlines(), PRINTS.findall(example), example)

    def test_every_block_has_a_test(self) -> None:
        self.assertEqual({kind for kind, _ in BLOCK.findall(PAGE)}, {"cpp", "c", "python", "cmake"})

    def test_cpp(self) -> None:
        bodies = examples("cpp")
        self.compile("CMAKE_CXX_COMPILER", program_of(bodies), "-std=c++20", "-xc++")
        for number, body in enumerate(bodies):
            with self.subTest(number):
                self.check(body, run(self.program, str(number)))

    def test_c(self) -> None:
        for example in examples("c"):
            self.compile("CMAKE_C_COMPILER", example, "-std=c99", "-xc")
            self.check(example, run(self.program))

    def test_python(self) -> None:
        for example in examples("python"):
            self.check(example, run(sys.executable, "-c", example, LD_LIBRARY_PATH=str(BUILD)))

    def test_cmake_is_that_of_the_tested_application(self) -> None:
        tested = [line.strip() for line in (ROOT / "tests/package/application/CMakeLists.txt").read_text().splitlines()]
        for example in examples("cmake"):
            self.assertEqual([line for line in example.splitlines() if line not in tested], [])


if __name__ == "__main__":
    unittest.main()
