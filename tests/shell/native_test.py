"""-l and -L, with the libraries of tests/native, which lie in the folder that PROBE_FOLDER names."""

import os
import shutil
import unittest
from pathlib import Path

from command import COMPILE_ERROR, FAULT, ROOT, USAGE_ERROR, CommandTest, Result

SOURCES = ROOT / "tests" / "native"
LIBRARIES = Path(os.environ.get("PROBE_FOLDER", ROOT / "build" / "tests" / "native"))
PROBE: list[str | Path] = ["-I", SOURCES, "-L", LIBRARIES, "-lprobe"]
INCLUDES = '#include <accsh.h>\n#include "probe.h"\n'
SUBTRACT = 'int subtract(int, int); printf("%d", subtract(5, 3));'


class Finding(CommandTest):
    def install(self, name: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(LIBRARIES / "libprobe.so", self.folder / name)

    def test_each_way_to_name_a_library(self) -> None:
        self.install("lib/libmine.so")
        for options in ["-L lib -l mine", "-lmine -Llib", "-l lib/libmine.so", "-Llib -l:libmine.so",
                        "-Llib -l libmine.so"]:
            with self.subTest(options):
                self.assertEqual(self.accsh(*options.split(), "-e", SUBTRACT).stdout, "2")

    def test_the_highest_version_stands_in_for_a_missing_link_or_a_linker_script(self) -> None:
        self.install("libmine.so.10")
        shutil.copy(LIBRARIES / "libunderlinked.so", self.folder / "libmine.so.9")
        self.assertEqual(self.accsh("-L.", "-lmine", "-e", SUBTRACT).stdout, "2")
        self.write("libmine.so", "INPUT(libmine.so.10)")
        self.assertEqual(self.accsh("-L.", "-lmine", "-e", SUBTRACT).stdout, "2")

    def test_the_environment_names_folders(self) -> None:
        self.install("cuda/lib64/libmine.so.13")
        for name, folder in [("CUDA_HOME", "cuda"), ("LD_LIBRARY_PATH", "absent:cuda/lib64")]:
            with self.subTest(name):
                self.environment = {name: folder}
                self.assertEqual(self.accsh("-lmine", "-e", SUBTRACT).stdout, "2")

    def test_a_folder_of_stubs_is_passed_over(self) -> None:
        self.install("cuda/lib64/libmine.so")
        shutil.copy(LIBRARIES / "libunderlinked.so", self.folder / self.write("cuda/lib64/stubs/libmine.so", ""))
        self.environment = {"LIBRARY_PATH": "cuda/lib64/stubs", "CUDA_HOME": "cuda"}
        self.assertEqual(self.accsh("-Lcuda/lib64/stubs/", "-lmine", "-e", SUBTRACT).stdout, "2")

    def test_the_usual_flags_of_gcc_leave_the_checks_in_place(self) -> None:
        flags = ["-lm", "-lpthread", "-lrt", "-ldl", "-lmpi", "-lgomp"]
        code = 'size_t strlen(const char*); short htons(short); char s[1] = "x";'
        code += 'printf("%g %d", sqrt(4), htons(1024)); strlen(s);'
        result = self.accsh(*flags, "-e", code, status=FAULT)
        self.assertEqual(result.stdout, "2 4")
        self.assertIn("[bounds]", result.stderr)

    def test_a_library_may_need_a_later_one(self) -> None:
        code = 'int negate(int); printf("%d", negate(3));'
        options: list[str | Path] = ["-L", LIBRARIES, "-e", code, "-lunderlinked"]
        self.assertEqual(self.accsh(*options, "-lprobe").stdout, "-3")
        self.assertRegex(self.accsh(*options, status=USAGE_ERROR).stderr, "undefined symbol: subtract")

    def test_a_missing_library_is_named(self) -> None:
        self.assertRegex(self.accsh("-labsent", "-e", ";", status=USAGE_ERROR).stderr, r"libabsent\.so.*-L.*\[link\]")
        self.write("libabsent.a", "")
        self.assertIn("static", self.accsh("-L.", "-labsent", "-e", ";", status=USAGE_ERROR).stderr)

    def test_zlib_with_its_own_header(self) -> None:
        script = self.write("zip.acc", """#include <zlib.h>
            int blocks;
            void *take(void *unused, uInt count, uInt size) { blocks++; return calloc(count, size); }
            void give(void *unused, void *block) { blocks--; free(block); }
            Bytef text[] = "again and again and again", packed[99], back[99];
            z_stream stream = {.next_in = text, .avail_in = sizeof text, .next_out = packed, .avail_out = 99,
                               .zalloc = take, .zfree = give};
            assert(deflateInit(&stream, 9) == Z_OK && blocks > 0 && deflate(&stream, Z_FINISH) == Z_STREAM_END);
            uLongf size = sizeof back;
            assert(deflateEnd(&stream) == Z_OK && uncompress(back, &size, packed, stream.total_out) == Z_OK);
            printf("%s %d %c", back, blocks, zlibVersion()[0]);""")
        self.assertEqual(self.accsh("-I/usr/include", "-lz", script).stdout, "again and again and again 0 1")


class Calling(CommandTest):
    def code(self, text: str, *options: str, status: int = 0) -> Result:
        return self.accsh(*PROBE, "--device", "interp", *options, self.write("a.acc", INCLUDES + text), status=status)

    def test_the_scripts_on_each_engine(self) -> None:
        setups = ["--device interp", "--device cpu --host native", "--device gpu --host interp", "--check"]
        for script in sorted(SOURCES.glob("*.acc")):
            for options in setups:
                with self.subTest(script=script.name, options=options):
                    result = self.accsh(*PROBE, *options.split(), script)
                    self.assertEqual((result.stdout, result.stderr), ("done\n", ""))

    def test_output_keeps_its_order(self) -> None:
        text = 'say_at_exit(); puts("1"); say("2");\n#pragma acc serial\nputs("3");\nsay_to(stdout, "4\\n"); puts("5");'
        self.assertEqual(self.code(text, "--device", "gpu").stdout.split(), [*"12345", "goodbye"])

    def test_the_cublas_sample_on_the_emulated_gpu(self) -> None:
        sample = ROOT / "samples" / "cublas.acc"
        result = self.accsh("-L", LIBRARIES, "-lfake_cublas", "-DN=9", "--device", "gpu", sample)
        self.assertEqual(result.stdout.count(": 0 of 81 elements differ"), 2)

    def test_mistakes_that_are_found_before_anything_runs(self) -> None:
        for text, message in [
                ("int absent(void); absent();", r"'absent'.*\[link\]"),
                ("extern char per_thread; per_thread = 1;", r"thread-local.*\[unsupported\]"),
                ("static int getppid(void); getppid();", r"\[link\]"),
                ("extern int htons; htons = 1;", r"is a function.*\[link\]"),
                ("extern long h_nerr[9]; h_nerr[0] = 1;", r"has 4 bytes.*not 72.*\[link\]"),
                ("htons(1);", r"prototype.*\[undeclared\]"),
                ("\n#pragma acc serial\nsubtract(1, 2);", r"'subtract'.*native.*\[no-device-code\]")]:
            with self.subTest(text):
                result = self.code('puts("ran"); ' + text, status=COMPILE_ERROR)
                self.assertEqual(result.stdout, "")
                self.assertRegex(result.stderr, r"^a\.acc:[35]:\d+: error: .*" + message)

    def test_faults(self) -> None:
        adopted = "double *p = accsh_adopt(ramp(4), 32); "
        for text, message in [
                ("ramp(4)[0] = 1;", r"\[bounds\][\s\S]*accsh_adopt"),
                ('puts(greeting("x"));', r"\[bounds\][\s\S]*accsh_adopt_string"),
                ("free(ramp(4));", r"accsh_adopt.*\[bad-free\]"),
                ("*(char *)version() = 0;", r"\[read-only\]"),
                ("free((char *)version());", r"\[bad-free\]"),
                ("for (int i = 0; i < 4; i++) weights[i] = 0;", r"element 3 of 'weights'.*\[bounds\]"),
                (adopted + "p[4] = 1;", r"element 4 of 'p'.*\[bounds\]"),
                (adopted + "free(p); free(p);", r"\[bad-free\]"),
                (adopted + "accsh_disown(p + 1);", r"\[bad-free\]"),
                ("{" + adopted + "accsh_disown(p); p[0] = 1; }", r"adoption has ended.*\[use-after-free\]"),
                (adopted + "acc_copyin(p, 32); free(p);", r"still on a device.*\[device\]"),
                ("accsh_adopt(malloc(8), 9);", r"\[bounds\]"),
                ("accsh_adopt(ramp(1), -1);", r"-1 bytes.*\[bounds\]"),
                ("accsh_adopt(acc_malloc(8), 8);", r"device pointer.*\[device\]"),
                ("double *p = malloc(8); free(p); fill(p, 1, 0);", r"\[use-after-free\]"),
                ("double a[4];\n#pragma acc data create(a)\n#pragma acc host_data use_device(a)\nfill(a, 4, 0);",
                 r"argument 1 of 'fill'.*interp.*\[device\]"),
                ("Mixed *p = 0; same_Mixed(*p);", r"\[null\]"),
                ("Operation f = 0; f(1, 2);", r"\[null\]"),
                ("Operation f = malloc(8); f(1, 2);", r"\[bad-call\]"),
                ("int any(int a, ...) { return a; } apply((Operation)any, 1, 2);", r"'any'.*\[unsupported\]")]:
            with self.subTest(text):
                self.assertRegex(self.code(text, status=FAULT).stderr, r"^a\.acc:\d+:\d+: error: .*" + message)

    def test_a_fault_in_a_callback_waits_for_the_library_to_return(self) -> None:
        text = 'int a[2]; void step(int i) { printf("%d ", i); a[i] = 1; }\nrepeat(step, 9); puts("after");'
        for host in ["interp", "native"]:
            with self.subTest(host):
                result = self.code(text, "--host", host, status=FAULT)
                self.assertEqual(result.stdout, "0 1 2 repeated\n")
                self.assertRegex(result.stderr, r"^a\.acc:3:.*element 2 of 'a'")
        self.assertEqual(self.code("void step(int i) { exit(7); } repeat(step, 2);", status=7).stdout, "repeated\n")

    def test_a_library_may_call_back_on_its_own_threads(self) -> None:
        text = 'int a[4]; void step(int i) { a[i] = subtract(i, 1); } repeat_on_threads(step, N); printf("%d", a[3]);'
        self.assertEqual(self.code(text, "-DN=4").stdout, "2")
        self.assertIn("element 4 of 'a'", self.code(text, "-DN=5", status=FAULT).stderr)
        self.assertIn("thread of its own", self.code(text, "-DN=4", "--check", status=FAULT).stderr)

    def test_check_still_finds_what_a_library_cannot_have_set(self) -> None:
        result = self.code('double *p = malloc(8); total(p, 1); printf("%g", *p);', "--check", status=FAULT)
        self.assertIn("[uninitialized]", result.stderr)

    def test_the_repl_redefines_a_callback_that_a_library_keeps(self) -> None:
        entries = [INCLUDES, 'void step(int i) { printf("old %d\\n", i); }', "keep(step);", "counter",
                   'void step(int i) { printf("new %d\\n", i); }', "call_kept(1);",
                   "double step(void) { return 0; }", ":present", "call_kept(2);", "version()"]
        result = self.accsh(*PROBE, "--device", "interp", stdin="\n".join(entries) + "\n")
        self.assertRegex(result.stdout, r'10\n[\s\S]*new 1\n[\s\S]*new 2\n.*"1\.2\.3"')


if __name__ == "__main__":
    unittest.main()
