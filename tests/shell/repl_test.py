"""The REPL, with its input piped."""

import unittest

from command import CommandTest, Result


class Repl(CommandTest):
    def enter(self, *lines: str, status: int = 0) -> Result:
        return self.accsh(stdin="".join(line + "\n" for line in lines), status=status)

    def test_values_print_with_no_prompt(self) -> None:
        result = self.enter("int x = 6;", "x * 7", "x;", "", "x / 4.0")
        self.assertEqual((result.stdout, result.stderr), ("42\n1.5\n", ""))

    def test_an_entry_may_have_several_lines(self) -> None:
        result = self.enter("int twice(int n) {", "  /* a comment", "  of two lines */", "  return 2 *", "n;", "}",
                            "twice(21)")
        self.assertEqual(result.stdout, "42\n")

    def test_a_directive_waits_for_its_loop(self) -> None:
        result = self.enter("#define N 100", "int sum = 0;", "#pragma acc parallel loop reduction(+:sum)",
                            "for (int i = 1; i <= N; i++)", "  sum += i;", "sum")
        self.assertEqual((result.stdout, result.stderr), ("5050\n", ""))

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

    def test_input_that_stops_short_is_reported(self) -> None:
        self.assertIn("[syntax]", self.enter("int f(void) {").stderr)

    def test_exit_ends_it_after_the_handlers(self) -> None:
        result = self.enter('void bye(void) { puts("bye"); }', "atexit(bye);", "1", "exit(3);", "2", status=3)
        self.assertEqual(result.stdout, "1\nbye\n")


if __name__ == "__main__":
    unittest.main()
