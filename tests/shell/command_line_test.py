"""The command line: options, exit statuses, and which stream gets what."""

import unittest

from command import COMPILE_ERROR, FAULT, ROOT, USAGE_ERROR, CommandTest

SQUARES = """\
double a[100];
#pragma acc parallel loop copyout(a)
for (int i = 0; i < 100; i++) a[i] = i * i;
printf("%g\\n", a[9]);
"""


class Usage(CommandTest):
    def refusal(self, *arguments: str) -> str:
        result = self.accsh(*arguments, status=USAGE_ERROR)
        self.assertEqual(result.stdout, "")
        self.assertRegex(result.stderr, r"^accsh: error: .* \[[a-z-]+\]\n")
        return result.stderr

    def test_help_and_version_go_to_standard_output(self) -> None:
        self.assertIn("--device", self.accsh("--help").stdout)
        self.assertRegex(self.accsh("--version").stdout, r"^accsh \d+\.\d+\.\d+\n$")

    def test_a_bad_option_is_named(self) -> None:
        for arguments, named in [(["--fast"], "--fast"), (["--device", "tpu"], "tpu"), (["--host", "gpu"], "gpu"),
                                 (["--threads", "0"], "--threads"), (["--threads", "2x"], "2x"),
                                 (["--emit", "asm"], "asm"), (["--emit", "ptx", "--arch", "90"], "sm_"),
                                 (["--arch", "sm_90"], "--emit")]:
            with self.subTest(arguments):
                self.assertIn(named, self.refusal(*arguments, "-e", "puts(\"ran\");"))

    def test_an_option_needs_its_value(self) -> None:
        self.assertIn("--device", self.refusal("--device"))

    def test_a_file_that_cannot_be_read_is_named(self) -> None:
        self.assertIn("'absent.acc'", self.refusal("absent.acc"))
        self.assertIn("'absent.c'", self.refusal("--with", "absent.c", "-e", ";"))
        self.assertIn("directory", self.refusal("."))

    def test_asking_for_a_missing_gpu_fails_even_with_no_kernel(self) -> None:
        self.environment["CUDA_VISIBLE_DEVICES"] = "-1"
        self.assertIn("[no-device]", self.refusal("--device", "gpu", "-e", "puts(\"ran\");"))


class Running(CommandTest):
    def test_the_status_is_the_scripts_own(self) -> None:
        self.accsh(self.write("empty.acc", ""))
        self.accsh("-e", "int main(void) { return 3; }", status=3)
        self.accsh("-e", "exit(4); int main(void) { return 3; }", status=4)

    def test_statements_then_main_then_handlers(self) -> None:
        code = 'void last(void) { puts("c"); } int main(void) { puts("b"); } atexit(last); puts("a");'
        self.assertEqual(self.accsh("-e", code).stdout, "a\nb\nc\n")

    def test_what_follows_the_file_is_the_scripts(self) -> None:
        script = self.write("echo.acc", "int main(int n, char **v) { while (*v) puts(*v++); return n; }")
        result = self.accsh("--device", "interp", script, "--help", "-D", "two words", status=4)
        self.assertEqual(result.stdout, "echo.acc\n--help\n-D\ntwo words\n")

    def test_a_script_with_no_main_reads_its_arguments(self) -> None:
        script = self.write("a.acc", "for (int i = 0; i < accsh_argc(); i++) puts(accsh_argv()[i]);")
        result = self.accsh(script, "-5", "two words")
        self.assertEqual((result.stdout, result.stderr), ("a.acc\n-5\ntwo words\n", ""))

    def test_an_option_that_nothing_reads_is_pointed_out(self) -> None:
        for text in ["int x;", "int main(void) {}", "int main() { exit(0); }"]:
            self.assertRegex(self.accsh(self.write("a.acc", text), "1", "--check").stderr,
                             r"^accsh: warning: '--check' had no effect.*before the file \[usage\]\n$")
        for text in ["int main(int n, char **v) {}", "int main(n, v) int n; char **v; {}"]:
            self.assertEqual(self.accsh(self.write("a.acc", text), "--check").stderr, "")

    def test_the_script_has_standard_input_and_the_environment(self) -> None:
        self.environment["GREETING"] = "hello"
        code = 'int n; scanf("%d", &n); printf("%s %d\\n", getenv("GREETING"), n);'
        self.assertEqual(self.accsh("-e", code, stdin="42\n").stdout, "hello 42\n")

    def test_macros_are_set_in_order(self) -> None:
        code = '#if defined GONE || defined _OPENACC\n#error\n#endif\nprintf("%d %d %d\\n", ONE, N, BACK);'
        result = self.accsh("-DONE", "-D", "N=2+3", "-DGONE", "-UGONE", "-UBACK", "-DBACK=7", "-U_OPENACC", "-e", code)
        self.assertEqual(result.stdout, "1 5 7\n")

    def test_include_paths_are_searched(self) -> None:
        self.write("include/answer.h", "#define ANSWER 42\n")
        script = self.write("ask.acc", "#include <answer.h>\nexit(ANSWER);\n")
        self.accsh("-I", "include", script, status=42)
        self.assertRegex(self.accsh(script, status=COMPILE_ERROR).stderr, r"^ask.acc:1:\d+: error: .*answer.h")

    def test_other_files_run_first_and_keep_their_static_names(self) -> None:
        other = self.write("other.c", 'static int n = 1; int get(void) { return n; } puts("other");')
        script = self.write("main.c", 'static int n = 2; int get(void); printf("%d %d\\n", get(), n);')
        self.assertEqual(self.accsh("--with", other, script).stdout, "other\n1 2\n")

    def test_a_sample_may_be_saved_in_any_ordinary_way(self) -> None:
        text = (ROOT / "samples" / "kernels_and_reductions.acc").read_text()
        expected = self.accsh("--device", "interp", self.write("plain.acc", text)).stdout
        for name, saved in [("crlf", text.replace("\n", "\r\n")), ("mark", "\ufeff" + text),
                            ("tabs", text.replace("    ", "\t")), ("no_newline", text.rstrip("\n")),
                            ("cr", text.replace("\n", "\r")), ("shebang", "#!/usr/bin/env accsh\n" + text)]:
            with self.subTest(name):
                self.assertEqual(self.accsh("--device", "interp", self.write(name, saved)).stdout, expected)


class Failing(CommandTest):
    def test_warnings_stop_after_a_hundred(self) -> None:
        result = self.accsh(self.write("noisy.acc", "#warning again\n" * 1000))
        self.assertEqual(result.stderr.count("[preprocessor]"), 100)
        self.assertIn("the rest are left out", result.stderr)

    def test_a_compile_error_shows_its_line_and_runs_nothing(self) -> None:
        result = self.accsh(self.write("bad.acc", 'puts("ran");\nint x = ;\n'), status=COMPILE_ERROR)
        self.assertEqual(result.stdout, "")
        self.assertRegex(result.stderr, r"^bad.acc:2:9: error: .* \[syntax\]\nint x = ;\n {8}\^\n")

    def test_bytes_that_are_no_program_are_a_compile_error(self) -> None:
        (self.folder / "noise").write_bytes(bytes(range(256)) * 4)
        self.assertRegex(self.accsh("noise", status=COMPILE_ERROR).stderr, r"^noise:\d+:\d+: error: ")

    def test_a_fault_keeps_earlier_output_and_gives_the_calls(self) -> None:
        script = self.write("deep.acc", "int at(int *a, int i) { return a[i]; }\n"
                                        "int past(int *a) { return 1 + at(a, 4); }\n"
                                        'int a[4];\nputs("before");\nexit(past(a));\n')
        for host in ["interp", "native"]:
            with self.subTest(host):
                result = self.accsh("--host", host, script, status=FAULT)
                self.assertEqual(result.stdout, "before\n")
                self.assertRegex(result.stderr, r"(?s)^deep.acc:1:\d+: error: [^\n]*\[bounds\].*"
                                                r"deep.acc:2:\d+: note: [^\n]*'at'.*deep.acc:5:\d+: note: [^\n]*'past'")

    def test_a_fault_in_the_library_is_reported_at_the_call(self) -> None:
        script = self.write("sort.acc", "int order(const void *a, const void *b) { return 1; }\n"
                                        "int a[4];\nqsort(a, 40, sizeof *a, order);\n")
        self.assertRegex(self.accsh(script, status=FAULT).stderr, r"^sort.acc:3:\d+: error: .*\[bounds\]")

    def test_endless_recursion_is_reported_briefly(self) -> None:
        code = "int g(int); int f(int n) { return g(n + 1) / 3; } int g(int n) { return f(n + 1) / 5; } exit(f(0));"
        for host in ["interp", "native"]:
            with self.subTest(host):
                errors = self.accsh("--host", host, "-e", code, status=FAULT).stderr
                self.assertIn("[stack-overflow]", errors)
                self.assertLess(errors.count("\n"), 30)

    def test_an_array_larger_than_any_memory_is_a_fault(self) -> None:
        result = self.accsh("-e", "long n = 1L << 50; char huge[n];", status=FAULT)
        self.assertRegex(result.stderr, r"error: .*'huge'.*\[out-of-memory\]")

    def test_strict_makes_an_error_of_an_inferred_reduction(self) -> None:
        code = "int s = 0;\n#pragma acc parallel loop\nfor (int i = 0; i < 5; i++) s += i;\nexit(s);"
        self.assertIn("warning:", self.accsh("--device", "interp", "-e", code, status=10).stderr)
        self.accsh("--device", "interp", "--strict", "-e", code, status=COMPILE_ERROR)


class Reports(CommandTest):
    def report(self, *options: str) -> str:
        result = self.accsh("--device", "interp", *options, self.write("squares.acc", SQUARES))
        self.assertEqual(result.stdout, "81\n")
        return result.stderr

    def test_there_is_none_unless_asked_for(self) -> None:
        self.assertEqual(self.report(), "")
        self.assertEqual(self.report("--unchecked", "--fast-math", "--threads", "3"), "")

    def test_info_gives_the_levels_of_a_loop(self) -> None:
        self.assertRegex(self.report("--info"), r"squares.acc:[23]:\d+: info: .*gang")

    def test_notify_has_a_line_for_the_launch_and_the_transfer(self) -> None:
        launch, download = self.report("--notify").splitlines()
        self.assertRegex(launch, r"squares.acc:2.*launch")
        self.assertIn("800", download)

    def test_profile_names_the_region(self) -> None:
        self.assertIn("squares.acc:2", self.report("--profile"))

    def test_emit_prints_kernels_and_runs_nothing(self) -> None:
        script = self.write("squares.acc", SQUARES)
        ptx = self.accsh("--device", "gpu", "--emit", "ptx", "--arch", "sm_90", script).stdout
        self.assertIn(".target sm_90", ptx)
        self.assertIn(".entry", ptx)
        self.assertNotRegex(ptx, r"(?m)^81$")
        self.assertIn("nvptx64", self.accsh("--emit", "llvm", script).stdout)

    def test_emit_has_the_block_that_the_clauses_ask_for(self) -> None:
        code = "int a[999];\n#pragma acc parallel loop vector_length(32)\nfor (int i = 0; i < 999; i++) a[i] = i;"
        self.assertRegex(self.accsh("--emit", "ptx", "-e", code).stdout, r"ntid 32\b")


if __name__ == "__main__":
    unittest.main()
