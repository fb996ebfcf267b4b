"""Holds the architecture: which folder may include which, who may use LLVM and PEGTL, and its page to the files."""

import re
import unittest
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)[">]', re.MULTILINE)
FILE_NAME = re.compile(r"`([\w/]+\.(?:cpp|hpp|map|md|py))\b")

# Every folder may also use itself and support/.
MAY_USE: dict[str, set[str]] = {
    "support": set(),
    "grammar": set(),
    "ir": set(),
    "sema": {"grammar", "ir", "analysis"},
    "analysis": {"ir"},
    "plan": {"ir", "analysis"},
    "runtime": set(),
    "stdlib": {"ir", "runtime"},
    "interp": {"ir", "runtime"},
    "check": {"ir", "analysis", "plan", "runtime"},
    "jit": {"ir", "analysis", "plan", "runtime"},
    "engine": {"grammar", "ir", "sema", "analysis", "plan", "runtime", "stdlib", "interp", "check", "jit", "accsh"},
    "shell": {"accsh", "engine/tooling.hpp", "cc/driver.hpp"},
    "python": {"accsh"},
    "cc": {"accsh", "engine/tooling.hpp", "shell"},
}
USERS_OF_LIBRARY = {"llvm": {"jit", "cc"}, "llvm-c": {"jit"}, "tao": {"grammar"}, "CLI": {"shell"},
                    "pybind11": {"python"}}


def includes(folder: str) -> Iterator[tuple[str, str, bool]]:
    """For each #include under a folder: the file that has it, the header, and whether it is quoted."""
    for source in sorted((ROOT / folder).rglob("*.[ch]pp")):
        for bracket, header in INCLUDE.findall(source.read_text()):
            yield str(source.relative_to(ROOT)), header, bracket == '"'


def top(header: str) -> str:
    return header.split("/")[0]


class Layers(unittest.TestCase):
    def test_a_folder_uses_only_those_below_it(self) -> None:
        ours = {*MAY_USE, "accsh", "tests"}
        strays = [f"{source} includes {header}"
                  for folder, allowed in MAY_USE.items()
                  for source, header, is_quoted in includes(folder)
                  if is_quoted or top(header) in ours
                  if not {top(header), header} & {folder, "support", *allowed}]
        self.assertEqual(strays, [])

    def test_a_large_library_has_few_users(self) -> None:
        strays = [f"{source} includes {header}"
                  for folder in MAY_USE
                  for source, header, _ in includes(folder)
                  if folder not in USERS_OF_LIBRARY.get(top(header), {folder})]
        self.assertEqual(strays, [])

    def test_public_headers_need_only_the_standard_library(self) -> None:
        strays = [f"{source} includes {header}"
                  for source, header, _ in includes("include")
                  if "." in header and top(header) != "accsh"]
        self.assertEqual(strays, [])

    def test_the_page_names_only_files_that_exist(self) -> None:
        folders = [*MAY_USE, "cmake", "docs", "include", "packaging", "tests", "tools"]
        paths = [f"/{path.relative_to(ROOT)}" for folder in folders for path in (ROOT / folder).rglob("*")]
        named = FILE_NAME.findall((ROOT / "docs" / "architecture.md").read_text())
        self.assertNotEqual(named, [])
        self.assertEqual([name for name in named if not any(path.endswith(f"/{name}") for path in paths)], [])


if __name__ == "__main__":
    unittest.main()
