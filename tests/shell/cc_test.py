"""accsh-cc as Make and CMake use it: objects, archives, flags, errors, and the executables that it links."""

import shutil
import subprocess
import unittest

from command import ACCSH, FAULT, USAGE_ERROR, CommandTest, Result

CC = str(ACCSH.with_name("accsh-cc"))

PRINTS_ANSWER = '#include <stdio.h>\nint answer(void);\nint main(void) { printf("%d\\n", answer()); }\n'
TELLS_DIRECTIVES = """#include <stdio.h>
int main(void) {
  int threads = 0, on_device = 0;
#pragma omp parallel num_threads(3) reduction(+:threads)
  threads++;
#pragma acc serial copy(on_device)
  on_device = acc_on_device(acc_device_not_host);
  printf("%d %d", threads, on_device);
#ifdef _OPENMP
  printf(" omp");
#endif
#ifdef _OPENACC
  printf(" acc");
#endif
}
"""


class InFolder(CommandTest):
    def call(self, *words: str, options: str = "--device interp", text: str = "") -> Result:
        return subprocess.run(words, cwd=self.folder, env={**self.environment, "ACCSH_OPTIONS": options}, input=text,
                              capture_output=True, text=True, timeout=300, check=False)

    def output(self, *words: str, options: str = "--device interp", text: str = "") -> str:
        result = self.call(*words, options=options, text=text)
        self.assertEqual((result.returncode, result.stderr), (0, ""), result.stdout)
        return result.stdout

    def refusal(self, *words: str) -> str:
        result = self.call(CC, *words)
        self.assertEqual(result.returncode, 1, result.stderr)
        return result.stderr

    def built_and_run(self, *words: str) -> str:
        self.output(CC, *words)
        return self.output("./a.out")


class Linking(InFolder):
    def test_an_executable_needs_no_source_and_gets_its_arguments(self) -> None:
        self.write("src/status.h", "#define STATUS 7\n")
        self.write("src/main.c", '#include "status.h"\n'
                   'int main(int n, char **v) { printf("%s|%s|%s", v[0], v[1], v[2]); return STATUS; }\n')
        self.output(CC, "-O2", "-g", "-Wall", "-c", "src/main.c")
        self.output(CC, "main.o", "-o", "program", "-lm")
        shutil.rmtree(self.folder / "src")
        result = self.call("./program", "--check", "a $b")
        self.assertEqual((result.returncode, result.stdout, result.stderr), (7, "./program|--check|a $b", ""))

    def test_a_fault_shows_the_line_of_a_header_that_is_gone(self) -> None:
        self.write("get.h", "static int get(int *a, int i) {\n  return a[i];\n}\n")
        self.write("main.c", '#include "get.h"\nint main(void) { int a[2] = {0}; return get(a, 2); }\n')
        self.output(CC, "main.c")
        (self.folder / "get.h").unlink()
        result = self.call("./a.out")
        self.assertEqual(result.returncode, FAULT)
        self.assertRegex(result.stderr, r"get\.h:2:10: error: .*\[bounds\]\n.*return a\[i\];")

    def test_each_unit_keeps_its_macros_and_statics(self) -> None:
        self.write("main.c", 'static int own = N;\nint other(void);\nint main(void) { printf("%d %d", own, other()); }')
        self.write("other.c", "static int own = N;\nint other(void) { return own; }")
        self.output(CC, "-c", "-DN=1", "main.c")
        self.output(CC, "-c", "-DN=2", "other.c")
        self.assertEqual(self.built_and_run("main.o", "other.o"), "1 2")

    def test_an_archive_gives_only_the_members_that_are_needed(self) -> None:
        self.write("main.c", PRINTS_ANSWER)
        self.write("half_with_a_long_name.c", "int half = 21;")
        self.write("answer.c", "extern int half;\nint answer(void) { return 2 * half; }")
        self.write("broken.c", "int missing(void);\nint unused(void) { return missing(); }")
        self.output(CC, "-c", "half_with_a_long_name.c", "answer.c", "broken.c")
        self.output("ar", "rcs", "libparts.a", "half_with_a_long_name.o", "broken.o", "answer.o")
        self.output("ar", "rcT", "thin.a", "half_with_a_long_name.o", "broken.o", "answer.o")
        self.assertEqual(self.built_and_run("main.c", "libparts.a"), "42\n")
        self.assertEqual(self.built_and_run("main.c", "-L.", "-lparts"), "42\n")
        self.assertEqual(self.built_and_run("main.c", "thin.a"), "42\n")
        self.assertRegex(self.refusal("main.c", "-Wl,--whole-archive", "libparts.a"),
                         r"broken\.c:2:27: error: 'missing' is declared, but no file defines it.*\[link\]")

    def test_a_member_replaces_a_function_of_the_library(self) -> None:
        self.write("main.c", '#include <stdlib.h>\nint main(void) { printf("%d", rand()); }')
        self.write("rand.c", "int rand(void) { return 4; }")
        self.output(CC, "-c", "rand.c")
        self.output("ar", "rc", "librand.a", "rand.o")
        self.assertEqual(self.built_and_run("main.c", "librand.a"), "4")

    def test_a_weak_function_gives_way_in_either_order(self) -> None:
        self.write("main.c", PRINTS_ANSWER)
        self.write("weak.c", "int answer(void) __attribute__((weak));\nint answer(void) { return 1; }")
        self.write("strong.c", "int answer(void) { return 2; }")
        self.assertEqual(self.built_and_run("main.c", "weak.c", "weak.c"), "1\n")
        self.assertEqual(self.built_and_run("main.c", "weak.c", "strong.c"), "2\n")
        self.assertEqual(self.built_and_run("main.c", "strong.c", "weak.c"), "2\n")

    def test_a_weak_declaration_needs_no_definition_and_takes_none_from_an_archive(self) -> None:
        self.write("main.c", '#include <stdio.h>\nint answer(void) __attribute__((weak));\n'
                   'int main(void) { printf("%d", answer ? answer() : 0); }')
        self.write("answer.c", "int answer(void) { return 42; }")
        self.output(CC, "-c", "main.c", "answer.c")
        self.output("ar", "rc", "libanswer.a", "answer.o")
        self.assertEqual(self.built_and_run("main.o", "libanswer.a"), "0")
        self.assertEqual(self.built_and_run("main.o", "answer.o"), "42")

    def test_werror_fails_a_compilation_or_a_link_that_warns(self) -> None:
        self.write("main.c", '#include <stdio.h>\nint main(void) { printf("%s", 1.5); }')
        for flags in ["-Werror"], ["-Werror=format"], ["-Wno-error", "-Werror", "-Wno-error=type"]:
            self.assertRegex(self.refusal(*flags, "-c", "main.c"), r"(?s)\[format\].*'-Wno-error=format'")
            self.assertFalse((self.folder / "main.o").exists())
        for flag in "-Wno-error", "-Wno-error=format", "-Wno-format", "-w":
            self.assertEqual(self.call(CC, "-Werror", flag, "-c", "main.c").returncode, 0)

        self.write("race.c", "int a[9];\nint main(void) {\n#pragma acc parallel loop\n"
                   "for (int i = 1; i < 9; i++) a[i] = a[i - 1];\n}")
        self.output(CC, "-Werror", "-fopenacc", "-c", "race.c")
        self.assertIn("'-Wno-error=race'", self.refusal("-Werror", "race.o"))
        self.assertFalse((self.folder / "a.out").exists())

    def test_a_shared_library_of_its_own_is_linked_in(self) -> None:
        self.write("main.c", PRINTS_ANSWER)
        self.write("answer.c", "int answer(void) { return 42; }")
        self.output(CC, "-shared", "-fPIC", "-Wl,-soname,libanswer.so", "answer.c", "-o", "libanswer.so")
        self.output(CC, "main.c", "-L.", "-lanswer")
        (self.folder / "libanswer.so").unlink()
        self.assertEqual(self.output("./a.out"), "42\n")

    def test_shared_libraries_run_their_constructors_and_share_what_both_hold(self) -> None:
        self.write("main.c", 'extern int base;\nint answer(void);\nint main(void) { printf("%d", base + answer()); }')
        self.write("base.c", "int base;")
        self.write("start.c", "extern int base;\n__attribute__((constructor)) static void start(void) { base += 2; }")
        self.write("answer.c", "extern int base;\nint answer(void) { return 10 * base; }")
        self.output(CC, "-shared", "base.c", "start.c", "-o", "libbase.so")
        self.output(CC, "-shared", "answer.c", "libbase.so", "-o", "libanswer.so")
        self.assertEqual(self.built_and_run("main.c", "libbase.so", "libanswer.so"), "22")

    def test_a_native_library_and_its_header_need_no_folder(self) -> None:
        self.write("main.c", '#include <zlib.h>\nint main(void) { printf("%lx", crc32(0, (const Bytef *)"a", 1)); }')
        self.assertEqual(self.built_and_run("main.c", "-lz", "-lm"), "e8b7be43")
        self.assertIn("'crc32' is declared, but no file defines it", self.refusal("main.c"))
        self.assertIn("cannot find the library 'nothing_of_the_kind'", self.refusal("main.c", "-lnothing_of_the_kind"))

    def test_mistakes_come_when_they_do_with_cc(self) -> None:
        self.write("type.c", "int f(void) {\n  return nowhere;\n}\n")
        self.write("twice.c", "int main(void) { return 0; }\n")
        self.write("empty.c", "int x;\n")
        self.assertRegex(self.refusal("-c", "type.c"), r"type\.c:2:10: error: .*\[undeclared\]")
        self.assertFalse((self.folder / "type.o").exists())
        self.assertIn("'main' is defined twice", self.refusal("twice.c", "twice.c"))
        self.assertIn("defines 'main'", self.refusal("empty.c"))
        self.assertFalse((self.folder / "a.out").exists())

    def test_a_static_function_that_nothing_calls_needs_nothing(self) -> None:
        self.write("main.c", 'int missing(void);\nstatic int unused(void) { asm("rdtsc"); return missing(); }\n'
                   'int main(void) { puts("ran"); }')
        self.assertEqual(self.built_and_run("main.c"), "ran\n")

    def test_a_warning_is_shown_once(self) -> None:
        self.write("main.c", "int main(void) { int *p = 1; return 0; }\n")
        self.assertIn("warning: ", self.call(CC, "-c", "main.c").stderr)
        self.assertEqual(self.built_and_run("main.o"), "")
        self.output(CC, "-w", "-c", "main.c")

    def test_foreign_stale_and_damaged_files_are_refused(self) -> None:
        self.write("main.c", "int main(void) { return 0; }\n")
        self.output(CC, "-c", "main.c")
        self.output(CC, "main.o")
        for name in ("main.o", "a.out"):
            made = (self.folder / name).read_bytes()
            (self.folder / f"cut-{name}").write_bytes(made[:made.index(b"build ") + 100])
            (self.folder / name).write_bytes(made.replace(b"of the build ", b"of the build 0"))
        self.assertIn("'main.o' was made by another build", self.refusal("main.o"))
        self.assertIn("is damaged", self.refusal("cut-main.o"))
        stale = self.call("./a.out")
        self.assertEqual(stale.returncode, USAGE_ERROR)
        self.assertIn("was made by another build", stale.stderr)
        self.write("native.o", "\x7fELF")
        self.assertIn("'native.o' was not made by accsh-cc", self.refusal("main.c", "native.o"))
        self.assertIn("would replace the input", self.refusal("main.c", "-o", "main.c"))


class Flags(InFolder):
    def test_directives_count_only_with_their_flags(self) -> None:
        self.write("main.c", TELLS_DIRECTIVES)
        for flags, expected in [("", "1 0"), ("-fopenmp", "3 0 omp"), ("-acc -gpu=cc80", "1 1 acc"),
                                ("-mp -fopenacc", "3 1 omp acc")]:
            with self.subTest(flags):
                self.assertEqual(self.built_and_run(*flags.split(), "main.c"), expected)

    def test_options_come_from_the_environment_and_overrule_flags(self) -> None:
        self.write("main.c", "int main(void) {\n  int x = 0;\n#pragma acc serial copyin(x)\n  x = 1;\n  return x;\n}\n")
        self.output(CC, "-acc=multicore", "main.c")
        self.assertEqual(self.call("./a.out", options="").returncode, 1)
        self.assertEqual(self.call("./a.out", options="--device 'interp'").returncode, 0)
        self.assertIn("launch", self.call("./a.out", options="--notify").stderr)
        for options in ("-DX", "other.c", "--no-such-option"):
            self.assertEqual(self.call("./a.out", options=options).returncode, USAGE_ERROR)

    def test_minfo_reports_at_the_link(self) -> None:
        self.write("main.c", "int a[9];\nint main(void) {\n#pragma acc kernels\n  for (int i = 0; i < 9; i++) a[i] = i;\n}")
        self.output(CC, "-acc", "-Minfo=accel", "-c", "main.c")
        self.assertRegex(self.call(CC, "main.o").stderr, r"main\.c:4:\d+: info: ")

    def test_a_flag_that_could_change_results_is_refused(self) -> None:
        self.write("main.c", "int main(void) { return 0; }\n")
        for flag in ("-funsigned-char", "-fshort-enums", "-m32", "-fpack-struct", "-ftrapv", "-S", "-std=c++17",
                     "-fsingle-precision-constant", "-Mfcon", "-trigraphs"):
            with self.subTest(flag):
                self.assertIn(f"'{flag}'", self.refusal(flag, "main.c"))
        self.assertIn("'--wrap=malloc'", self.refusal("-Wl,--wrap=malloc", "main.c"))
        self.assertIn("compiles only C", self.refusal("main.cpp"))
        self.assertIn("needs a value", self.refusal("main.c", "-o"))

    def test_standard_contraction_and_time_are_those_of_the_compilation(self) -> None:
        self.assertEqual(self.output(CC, "-E", "-P", "-std=c99", "-", text="__STDC_VERSION__ __STRICT_ANSI__"),
                         "199901L 1\n")
        self.write("main.c", "volatile double x = 1 + 0x1p-30;\n"
                   'int main(void) { printf("%a %s", x * x - 1, __TIME__); }')
        first = self.built_and_run("-ffp-contract=off", "main.c")
        self.output("sleep", "1.1")
        self.assertRegex(first, r"^0x1p-29 \d\d:\d\d:\d\d$")
        self.assertEqual(self.output("./a.out", options="--host native --device cpu"), first)

    def test_search_order_first_includes_and_response_files(self) -> None:
        self.write("my headers/config.h", "#define A 1\n#include_next <config.h>\n")
        self.write("my headers/glob.h", "#define C 3\n")
        self.write("later/config.h", "#define B 2\n")
        self.write("first.h", "int first = 4;\n")
        self.write("main.txt", '#include <config.h>\n#include <glob.h>\nint main(void) { printf("%d", A + B + C + first); }')
        self.write("flags", '-isystem later -I"my headers"\n-include first.h -x c main.txt')
        self.assertEqual(self.built_and_run("@flags"), "10")

    def test_preprocessed_text_compiles_to_the_same_program(self) -> None:
        self.write("main.c", "#define MINUS -\n#define N 3\n#pragma pack(1)\nstruct s { char c; int i; };\n#pragma pack()\n"
                   "int main(void) {\n  int n = 0;\n#pragma omp parallel num_threads(N) reduction(+:n)\n  n++;\n"
                   '  printf("%d %zu", -MINUS n, sizeof(struct s));\n}\n')
        self.output(CC, "-fopenmp", "-E", "main.c", "-o", "main.i")
        self.assertIn('# 4 "main.c"\nstruct s { char c; int i; };', (self.folder / "main.i").read_text())
        self.assertEqual(self.built_and_run("-fopenmp", "main.i"), "3 5")

    def test_rules_for_make(self) -> None:
        self.write("a b.h", "#include <zlib.h>\n")
        self.write("main.c", '#include <stdio.h>\n#include "a b.h"\n')
        self.assertEqual(self.output(CC, "-MM", "main.c"), "main.o: main.c \\\n a\\ b.h\n")
        self.output(CC, "-MMD", "-MP", "-c", "main.c", "-o", "x.o")
        self.assertEqual((self.folder / "x.d").read_text(), "x.o: main.c \\\n a\\ b.h\na\\ b.h:\n")
        self.output(CC, "-MD", "-MT", "goal", "-MF", "rule", "-c", "main.c")
        self.assertRegex((self.folder / "rule").read_text(), r"(?s)^goal: main\.c .*/zlib\.h")

    def test_it_answers_under_another_name(self) -> None:
        (self.folder / "gcc").symlink_to(CC)
        self.assertRegex(self.output("./gcc", "--version"), r"^accsh-cc \d")
        self.assertEqual(self.output("./gcc", "-dumpversion"), "12.2.0\n")
        self.assertIn("Target: x86_64-linux-gnu", self.call("./gcc", "-v").stderr)


class Projects(InFolder):
    def test_cmake_finds_the_compiler_and_builds_with_it(self) -> None:
        self.write("CMakeLists.txt", """cmake_minimum_required(VERSION 3.25)
project(trial C)
include(CheckSymbolExists)
include(CheckTypeSize)
check_type_size(long LONG_BYTES)
check_symbol_exists(strdup string.h HAS_STRDUP)
check_symbol_exists(no_such_function string.h HAS_OTHER)
foreach(package OpenMP OpenACC Threads ZLIB)
  find_package(${package} REQUIRED)
endforeach()
message(STATUS "found: ${CMAKE_C_COMPILER_ID} ${CMAKE_SIZEOF_VOID_P} ${LONG_BYTES} ${HAS_STRDUP} <${HAS_OTHER}>")
add_library(unused SHARED unused.c)
add_library(directives STATIC main.c)
target_compile_features(directives PRIVATE c_std_11)
target_link_libraries(directives PRIVATE OpenMP::OpenMP_C OpenACC::OpenACC_C Threads::Threads ZLIB::ZLIB m unused)
add_executable(program unused.c)
target_link_libraries(program PRIVATE directives)
""")
        self.write("main.c", TELLS_DIRECTIVES)
        self.write("unused.c", "int unused;\n")
        self.assertIn("found: GNU 8 8 1 <>", self.output("cmake", "-B", "build", f"-DCMAKE_C_COMPILER={CC}"))
        self.output("cmake", "--build", "build")
        self.assertEqual(self.output("build/program"), "3 1 omp acc")


if __name__ == "__main__":
    unittest.main()
