"""The REPL, with its input piped."""

import os
import re
import unittest

from command import ROOT, CommandTest, Result


class Repl(CommandTest):
    def enter(self, *lines: str, status: int = 0) -> Result:
        return self.accsh(stdin="".join(line + "\n" for line in lines), status=status)

    def test_values_print_with_no_prompt(self) -> None:
        result = self.enter("int x = 6;", "x * 7", "x;", "", "x / 4.0")
        self.assertEqual((result.stdout, result.stderr), ("42\n1.5\n", ""))

    def test_a_pointer_prints_as_what_it_leads_to(self) -> None:
        result = self.enter("int *p = calloc(12, sizeof(int)), *rows[] = {p + 10, 0};", "#pragma acc parallel loop",
                            "for (int i = 0; i < 12; i++) p[i] = i;", "p", "p + 9", "&rows[0]",
                            "struct L { struct L *next; } l = {&l};", "&l", "p + 12", "free(p);", "p")
        self.assertEqual(re.sub(r"0x\w+", "ADDRESS", result.stdout).splitlines(),
                         ["{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, ...}", "{9, 10, 11}", "{{10, 11}, (nil)}",
                          "{{.next = ADDRESS}}", "ADDRESS", "ADDRESS"])

    def test_help_on_a_name(self) -> None:
        self.write("a.acc", "int n; /* Not this. */\n/* Doubles\n   it. */\n#pragma acc routine\nint twice(int n) { return 2 * n; }")
        for name, answer in [("twice", r"int twice\(int n\)\n/\* Doubles\n   it. \*/\n$"), ("n", "n is a variable"),
                             ("accsh_sort", r"accsh_sort\(keys, n\)\nSorts "), ("sqrtf", r"float sqrtf\(float.*\nmath.h"),
                             ("strlen", r"size_t strlen\(.*\)\nstring.h"), ("acc_free", r"void acc_free\(.*\nopenacc.h")]:
            self.assertRegex(self.enter(":load a.acc", f":help {name}").stdout, f"^{answer}")
        self.assertIn("did you mean 'printf'", self.enter(":help prinntf").stderr)

    def test_an_entry_may_have_several_lines(self) -> None:
        result = self.enter("int twice(int n) {", "  /* a comment", "  of two lines */", "  return 2 *", "n;", "}",
                            "twice(21)")
        self.assertEqual(result.stdout, "42\n")

    def test_a_directive_waits_for_its_loop(self) -> None:
        result = self.enter("#define N 100", "int sum = 0;", "#pragma acc parallel loop reduction(+:sum)",
                            "for (int i = 1; i <= N; i++)", "  sum += i;", "sum")
        self.assertEqual((result.stdout, result.stderr), ("5050\n", ""))

    def test_a_directive_waits_for_its_declarations(self) -> None:
        result = self.enter("#pragma acc routine seq", "int f(void) { return 1; }", "#pragma omp declare target",
                            "int g = 2;", "#pragma omp end declare target", "f() + g")
        self.assertEqual((result.stdout, result.stderr), ("3\n", ""))

    def test_errors_do_not_end_it(self) -> None:
        result = self.enter("int a[2] = {1, 2};", "int b = );", "unknown + 1", "a[0] = 5; a[a[1]] = 0;", "a[0]")
        self.assertEqual(result.stdout, "5\n")
        self.assertRegex(result.stderr, r"(?s)\[syntax\].*\[undeclared\].*\[bounds\]")

    def test_a_function_can_be_redefined_under_its_callers(self) -> None:
        result = self.enter("int f(int i) { return 1; }",
                            "int sum(void) { int s = 0;", "#pragma acc parallel loop reduction(+:s)",
                            "for (int i = 0; i < 4; i++) s += f(i); return s; }", "sum()",
                            "int f(int i) { return i; }", "sum()")
        self.assertEqual(result.stdout, "4\n6\n")

    def test_a_redefinition_reaches_hot_code(self) -> None:
        def summing(name: str, term: str) -> list[str]:
            return [f"long {name}(void) {{ long s = 0;", "#pragma acc parallel loop reduction(+:s)",
                    f"for (int i = 0; i < 10; i++) s += {term};", "return s; }"]
        lines = ["int term(int i) { return 1; }", *summing("user", "term(i)"), *summing("other", "i"),
                 "long hot(void) { long s = 0; for (int i = 0; i < 99; i++) s += user() + term(i); return s; }",
                 "hot() + other()", "int term(int i) { return 2; }", "hot() + other()"]
        result = self.accsh("--device", "cpu", "--compile-after", "1", stdin="".join(line + "\n" for line in lines))
        self.assertEqual((result.stdout, result.stderr), ("1134\n2223\n", ""))

    def test_many_definitions_and_a_long_table_take_linear_time(self) -> None:
        def seconds(count: int) -> float:
            before = os.times()
            result = self.enter(*(f"int f{k}(void) {{ return {k}; }}" for k in range(count)), "int table[] = {",
                                *(f"{k}, /* }} */" for k in range(count)), "};", f"table[7] + f{count - 1}()")
            self.assertEqual(result.stdout, f"{count + 6}\n")
            after = os.times()
            return after.children_user + after.children_system - before.children_user - before.children_system
        self.assertLess(seconds(10_000), 25 * max(seconds(1_000), 0.05))

    def test_input_that_stops_short_is_reported(self) -> None:
        self.assertIn("[syntax]", self.enter("int f(void) {").stderr)

    def test_an_else_may_begin_a_line(self) -> None:
        result = self.enter("for (int i = 0; i < 2; i++)", '  if (i) puts("one");', '  else puts("zero");',
                            'if (1) puts("last");', "int elsewhere = 3;", "elsewhere")
        self.assertEqual((result.stdout, result.stderr), ("zero\none\nlast\n3\n", ""))

    def test_an_operator_may_begin_a_line(self) -> None:
        result = self.enter("int a = 8, b = 2, x;", "x = a", "+ b;", "x", "x = a", "  -b", "// halved", "/ 2;", "x",
                            "-b", "*&a", "(a)")
        self.assertEqual((result.stdout, result.stderr), ("10\n7\n-2\n8\n8\n", ""))

    def test_blank_lines_and_comments_may_come_before_an_else(self) -> None:
        result = self.enter('if (0) puts("a");', "", "// else", "/* two", "lines */ else", 'puts("b");',
                            'if (1) puts("c");', "/* else */", "4", 'if (1) puts("d");', "// the end")
        self.assertEqual((result.stdout, result.stderr), ("b\nc\n4\nd\n", ""))

    def test_the_main_of_a_piped_program_runs_once(self) -> None:
        program = 'int main(void) { puts("ran"); return 3; }'
        self.assertEqual(self.enter(program, "1", status=3).stdout, "1\nran\n")
        self.assertEqual(self.enter(program, "void go(void) { main(); }", "go();").stdout, "ran\n")
        self.assertEqual(self.enter(program + " main();").stdout, "ran\n")
        self.assertEqual(self.enter(program, ":quit").stdout, "")

    def test_an_entry_waits_for_a_function_that_it_has_declared(self) -> None:
        result = self.enter("int odd(int);", "int even(int n) { return n == 0 || odd(n - 1); }", "",
                            "int odd(int n) { return n != 0 && even(n - 1); }", "even(10)")
        self.assertEqual((result.stdout, result.stderr), ("1\n", ""))

    def test_nothing_is_lost_to_a_definition_that_never_comes(self) -> None:
        result = self.enter("int f(void);", "int g(void) { return f(); }", "int x = 2;", "x", "x + 1", ":vars")
        self.assertEqual(result.stdout, "2\n3\nx  int = 2\n")
        self.assertEqual(result.stderr.count("error"), 1)

    def test_the_script_reads_the_same_input(self) -> None:
        self.assertEqual(self.enter("int n;", 'scanf("%d", &n);', "41", "n + 1").stdout, "42\n")
        self.assertEqual(self.enter("int n;", 'scanf("%d", &n)', "41", "n + 1").stdout, "1\n42\n")

    def test_input_as_users_save_it(self) -> None:
        result = self.accsh(stdin="\ufeff:vars\r\n#define N \\\r\n\t3\r\n:v\r\nN")
        self.assertEqual((result.stdout, result.stderr), ("nothing is defined\n" * 2 + "3\n", ""))

    def test_help_names_every_command(self) -> None:
        listed = re.findall(r"^  (:\w+)", self.enter(":help").stdout, re.MULTILINE)
        manual = re.findall(r"^\| `(:\w+)", (ROOT / "docs" / "repl.md").read_text(encoding="utf-8"), re.MULTILINE)
        self.assertEqual(listed, manual)

    def test_a_bad_command_is_refused_and_loses_nothing(self) -> None:
        self.write("precious.acc", "int mine;")
        for command, complaint in [
            (":frob", "no command ':frob'"), (":p", "no command"), (":quit now", "takes nothing"),
            (":load", "needs the name"), (":load none.acc", "cannot read"), (":save precious.acc", "no saved session"),
            (":save no/such", "cannot write"), (":device tpu", "not 'tpu'"), (":info x", "no function 'x'"),
            (":time 1 / (x - 7)", "division"),
        ]:
            result = self.enter("int x = 7;", command, "x")
            self.assertIn(complaint, result.stderr)
            self.assertEqual(result.stdout, "7\n")
        self.assertEqual((self.folder / "precious.acc").read_text(), "int mine;")

    def test_load_runs_a_program_again_and_again(self) -> None:
        self.write("a program.acc", 'int runs; int main(void) { printf("run %d\\n", ++runs); exit(3); }')
        result = self.enter(":load a program.acc", ':load "a program.acc"', "runs", ":quit", "1")
        self.assertEqual(result.stdout, "run 1\nrun 2\n2\n")
        self.assertIn("status 3", result.stderr)

    def test_a_saved_session_is_a_script(self) -> None:
        self.enter("int x = 1;", "oops", "++x // shown", "x++", 'printf("%d\\n", x);', ":save s.acc", ":save s.acc")
        self.assertEqual(self.accsh("s.acc").stdout, "3\n")

    def test_a_saved_session_runs_its_programs_again_and_outlasts_an_error(self) -> None:
        self.write("p.acc", "int runs; int main(void) { runs++; }")
        self.enter("int a; abort();", "int b = a;", ":load p.acc", ":load p.acc", ":save s.acc")
        result = self.enter(":load s.acc", "runs")
        self.assertEqual(result.stdout, "2\n")
        self.assertIn("'a' is not declared", result.stderr)

    def test_a_variable_that_was_replaced_leaves_the_device(self) -> None:
        replace = ":device interp", "int a[2];", "#pragma acc enter data copyin(a)", "int a[3];"
        self.assertIn("no data is on the device", self.enter(*replace, ":present").stdout)
        self.assertEqual(self.enter(*replace, ":device cpu").stderr, "")

    def test_reset_loads_the_first_files_again(self) -> None:
        result = self.accsh("--with", self.write("first.acc", "int x = 1;"), stdin="int y = x++;\n:reset\n:vars\n")
        self.assertEqual(result.stdout, "x  int = 1\n")

    def test_the_device_changes_only_when_it_holds_no_data(self) -> None:
        result = self.enter(":device interp", "int a[2];", "#pragma acc enter data copyin(a)", ":device cpu",
                            "#pragma acc exit data delete(a)", ":device cpu", "#pragma acc serial", "a[1] = 5;", "a")
        self.assertRegex(result.stdout, r"^interp: .*\ncpu: .*\n\{0, 5\}\n$")
        self.assertIn("'a' is on the present device", result.stderr)

    def test_exit_ends_it_after_the_handlers(self) -> None:
        result = self.enter('void bye(void) { puts("bye"); }', "atexit(bye);", "1", "exit(3);", "2", status=3)
        self.assertEqual(result.stdout, "1\nbye\n")


if __name__ == "__main__":
    unittest.main()
