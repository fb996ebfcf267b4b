"""packaging/accsh.h against the built-in header, and the settings of docs/editors.md."""

import json
import re
import subprocess
import unittest

from command import ROOT, CommandTest

HEADER = (ROOT / "packaging/accsh.h").read_text()
BLOCKS = re.findall(r"(?ms)^```\w+\n(.*?)^```\n", (ROOT / "docs/editors.md").read_text())


class Editors(CommandTest):
    def test_the_header_has_every_function_of_the_manual(self) -> None:
        self.assertEqual(set(re.findall(r"(accsh_\w+)\(", HEADER)),
                         set(re.findall(r"(accsh_\w+)\(", (ROOT / "docs/library.md").read_text())))

    def test_its_prototypes_are_those_of_the_built_in_one(self) -> None:
        prototypes = re.findall(r"(?m)^(\w.*?)(accsh_\w+)(\(.*\));$", HEADER)
        self.assertGreater(len(prototypes), 20)
        asserts = [f'_Static_assert(_Generic(&{name}, {result}(*){parameters}: 1, default: 0), "{name}");'
                   for result, name, parameters in prototypes if "..." not in parameters]
        asserts += [f'_Static_assert(_Generic({name}("", 0), {result}: 1, default: 0), "{name}");'
                    for result, name, parameters in prototypes if "..." in parameters and result != "void "]
        self.assertEqual(self.accsh("-e", "\n".join(["#include <accsh.h>", *asserts])).stderr, "")

    def test_a_compiler_reads_a_script_by_the_flags_for_clangd(self) -> None:
        script = self.write("a.acc", """int main(void) {
            double x[4] = {accsh_uniform(1, 2, 3), sqrt(2)};
            #pragma acc parallel loop
            for (int i = 0; i < 4; i++) x[i]++;
            accsh_sort(x, 4);
            printf("%d", accsh_prefix_sum(x, x, 4) > 5);
        }""")
        self.assertEqual(self.accsh("-I", str(ROOT / "packaging"), "-e",
                                    "#include <accsh.h>\nint k[] = {2, 1}; accsh_sort(k, 2); putchar('0' + *k);").stdout, "1")
        result = subprocess.run(["cc", "-fsyntax-only", "-Wall", *BLOCKS[0].split(), f"-I{ROOT}/packaging", script],
                                cwd=self.folder, capture_output=True, text=True)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_the_task_of_vs_code_finds_a_message(self) -> None:
        pattern = json.loads(BLOCKS[3])["tasks"][0]["problemMatcher"]["pattern"]
        errors = self.accsh("--check", self.write("a.acc", "\nnone = 1;"), status=65).stderr
        (found,) = re.finditer(pattern["regexp"], errors, re.MULTILINE)
        self.assertEqual([found[pattern[part]] for part in ("file", "line", "severity")], ["a.acc", "2", "error"])


if __name__ == "__main__":
    unittest.main()
