"""The packages that cpack makes, unpacked outside the checkout and used as their users would."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from project import APPLICATION_OUTPUT, BUILD, ROOT, build_project, run, setting

REDUCTION = """int s = 0;
#pragma acc parallel loop reduction(+:s)
for (int i = 0; i < 100; i++) s += i;
"""

BESIDE_ANOTHER_LLVM = """
import ctypes, sys
llvm = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
llvm.LLVMInitializeX86TargetInfo()
accsh = ctypes.CDLL(sys.argv[2], ctypes.RTLD_GLOBAL)
engine, status = ctypes.c_void_p(), ctypes.c_int()
accsh.accsh_create(None, ctypes.byref(engine))
accsh.accsh_eval(engine, sys.argv[3].encode(), None, ctypes.byref(status))
accsh.accsh_destroy(engine)
llvm.LLVMContextCreate()
print(status.value)
"""


class Package(unittest.TestCase):
    scratch: Path
    prefix: Path
    library: Path

    @classmethod
    def setUpClass(cls) -> None:
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.scratch = Path(scratch.name)
        run(setting("CMAKE_CPACK_COMMAND"), "-B", cls.scratch / "packages", cwd=BUILD)
        cls.prefix = cls.scratch / "moved"
        cls.prefix.mkdir()
        (archive,) = cls.scratch.glob("packages/*.tar.gz")
        run("tar", "--extract", "--strip-components=1", "--file", archive, cwd=cls.prefix)
        (cls.library,) = cls.prefix.rglob("libaccsh.so")

    def build(self, project: Path) -> Path:
        return build_project(project, self.scratch / project.name, {"CMAKE_PREFIX_PATH": str(self.prefix)})

    def test_the_command_runs(self) -> None:
        self.assertEqual(run(self.prefix / "bin/accsh", "-e", REDUCTION + 'printf("%d", s);'), "4950")

    def test_the_compiler_links_a_program_that_runs(self) -> None:
        program = self.scratch / "linked"
        run(self.prefix / "bin/accsh-cc", "-x", "c", "-", "-o", program, stdin='int main(void) { puts("linked"); }')
        self.assertEqual(run(program), "linked\n")

    def test_editors_have_a_header(self) -> None:
        self.assertIn("accsh_plot", (self.prefix / "include/accsh.h").read_text())

    def test_nothing_needs_llvm_or_the_checkout(self) -> None:
        for binary in self.prefix / "bin/accsh", self.library:
            section = run("readelf", "--dynamic", binary)
            needed = set(re.findall(r"Shared library: \[(?:lib)?(.+?)\.so", section))
            self.assertLessEqual(needed, {"c", "m", "stdc++", "gcc_s", "z", "zstd", "ld-linux-x86-64"})
            self.assertNotIn("PATH", section)
        for file in [*self.prefix.rglob("*.cmake"), *self.prefix.rglob("*.pc")]:
            self.assertNotRegex(file.read_text(), f"{re.escape(str(ROOT))}|{re.escape(str(BUILD))}")

    def test_the_library_exports_only_its_api(self) -> None:
        symbols = run("nm", "--dynamic", "--defined-only", "--demangle", "--format=just-symbols", self.library)
        api = re.compile(r"accsh_|accsh::(Engine::|Error::|detail::call)|.* for accsh::Error$")
        self.assertEqual([symbol for symbol in symbols.splitlines() if not api.match(symbol)], [])

    def test_the_library_shares_a_process_with_another_llvm(self) -> None:
        llvm = run(setting("ACCSH_LLVM_CONFIG"), "--link-shared", "--libfiles").strip()
        script = REDUCTION + "exit(s);"
        self.assertEqual(run(sys.executable, "-c", BESIDE_ANOTHER_LLVM, llvm, self.library, script), "4950\n")

    def test_find_package(self) -> None:
        self.assertEqual(run(self.build(ROOT / "tests/package/application") / "application"), APPLICATION_OUTPUT)

    def test_pkg_config(self) -> None:
        flags = run("pkg-config", "--cflags", "--libs", "accsh", PKG_CONFIG_PATH=str(self.library.parent / "pkgconfig"))
        program = self.scratch / "c_api_test"
        run(setting("CMAKE_C_COMPILER"), ROOT / "tests/package/c_api_test.c", "-o", program, *flags.split())
        self.assertEqual(run(program, LD_LIBRARY_PATH=str(self.library.parent)), "")

    def test_the_man_page_has_every_option(self) -> None:
        page = run("groff", "-man", "-Tascii", "-P-cbou", self.prefix / "share/man/man1/accsh.1")
        options = re.findall(r"^  (-\S+)", run(self.prefix / "bin/accsh", "--help"), re.MULTILINE)
        self.assertIn("--device", options)
        self.assertEqual([option for option in options if f"\n       {option}" not in page], [])

    def test_completion(self) -> None:
        def complete(previous: str, word: str) -> str:
            return run("bash", "-c", 'source "$0"; _accsh "$@"; echo "${COMPREPLY[*]}"',
                       self.prefix / "share/bash-completion/completions/accsh",
                       self.prefix / "bin/accsh", word, previous)

        self.assertEqual(complete("accsh", "--dev"), "--device\n")
        self.assertEqual(complete("--host", ""), "auto interp native\n")

    def test_libdevice_comes_with_its_notice(self) -> None:
        notice = self.prefix / "share/doc/accsh/NOTICE-NVIDIA"
        self.assertEqual(notice.exists(), setting("ACCSH_EMBEDS_LIBDEVICE") == "true")

    def test_the_deb_has_the_same_files_and_needs_no_llvm(self) -> None:
        (deb,) = self.scratch.glob("packages/*.deb")
        unpacked = self.scratch / "deb"
        run("dpkg-deb", "--extract", deb, unpacked)
        self.assertEqual({file.relative_to(unpacked / "usr") for file in (unpacked / "usr").rglob("*")},
                         {file.relative_to(self.prefix) for file in self.prefix.rglob("*")})
        depends = run("dpkg-deb", "--field", deb, "Depends")
        self.assertIn("libstdc++6", depends)
        self.assertNotIn("llvm", depends)

    def test_the_samples(self) -> None:
        samples = self.build(self.prefix / "share/doc/accsh/samples/embed")
        with self.subTest("particles"):
            self.check_particles(samples / "particles", samples.parent / "source/force.acc")
        with self.subTest("cuda_buffer"):
            probe = subprocess.run([self.prefix / "bin/accsh", "--device", "gpu", "-e", ";"], capture_output=True)
            if probe.returncode != 0 or not (samples / "cuda_buffer").exists():
                self.skipTest("it needs a GPU and the CUDA toolkit")
            self.assertEqual(run(samples / "cuda_buffer").splitlines(),
                             ["the script's sum: 1099510579200", "stopped at line 11: bounds",
                              "the host's sum: 1099510579200"])

    def check_particles(self, program: Path, law: Path) -> None:
        def save(text: str) -> None:
            law.with_suffix(".new").write_text(text)
            os.replace(law.with_suffix(".new"), law)

        with subprocess.Popen([program, law, "1000000000", "64"], stdout=subprocess.PIPE, text=True) as simulation:
            def radii_after(mark: str) -> list[float]:
                """Of the next hundred reports."""
                assert simulation.stdout is not None
                next(line for line in simulation.stdout if line.startswith(mark))
                return [float(simulation.stdout.readline().split()[-1]) for _ in range(100)]

            try:
                # On a spring, a ring that starts at rest never grows.
                self.assertLess(max(radii_after("step")), 1.01)
                save("float force(float r) { return mistake; }")
                self.assertLess(max(radii_after("keeping the last")), 1.01)
                save("float force(float r) { return -r; }")
                self.assertGreater(max(radii_after("reloaded")), 10)
            finally:
                simulation.kill()


if __name__ == "__main__":
    unittest.main()
