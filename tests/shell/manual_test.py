"""The manual as a whole: its links lead somewhere, and it leaves out no page and no option."""

import re
import unittest
from pathlib import Path

from command import ROOT, CommandTest

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def prose(page: Path) -> str:
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def links(page: Path) -> list[str]:
    """Those that stay within the repository."""
    return re.findall(r"\]\((?!https://)([^)]+)\)", re.sub("`[^`]*`", "", prose(page)))


def anchors(page: Path) -> list[str]:
    """As GitHub makes them of the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


class Manual(CommandTest):
    def test_every_link_leads_somewhere(self) -> None:
        for page in README, ROOT / "bench" / "README.md", *PAGES:
            for link in links(page):
                with self.subTest(page=page.name, link=link):
                    path, _, anchor = link.partition("#")
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_the_readme_links_to_every_page(self) -> None:
        self.assertEqual({f"docs/{page.name}" for page in PAGES} - set(links(README)), set())

    def test_the_table_of_options_is_that_of_the_help(self) -> None:
        helped = re.findall(r"(?m)^  (?:-h,)?(-[\w-]+)", self.accsh("--help").stdout)
        cells = re.findall(r"(?m)^\| (`-.*?) \| ", prose(ROOT / "docs" / "usage.md").partition("\n## ")[0])
        self.assertCountEqual(re.findall(r"`(-[\w-]+)", " ".join(cells)), helped)


if __name__ == "__main__":
    unittest.main()
