"""The REPL on a terminal: editing, history, completion, pasting and Ctrl-C."""

import unittest

from command import CommandTest
from terminal import Terminal

UP, LEFT, CTRL_A, CTRL_C, CTRL_D, CTRL_R, CTRL_U = "\x1b[A", "\x1b[D", "\x01", "\x03", "\x04", "\x12", "\x15"

PROGRAM = """#include <stdio.h>
static int square(int);

int main(void)
{
\tint\tsum = 0;\t// tabs, and é

#pragma acc parallel loop \\
\treduction(+:sum)
\tfor (int i = 0; i < 4; i++)
\t\tsum += square(i);
\tprintf("sum %d\\n", sum);
}

#pragma acc routine seq
static int square(int i) { return i * i; }
if (square(2) == 5)
\tputs("no");
else
\tmain();
"""


class OnTerminal(CommandTest):
    def start(self) -> Terminal:
        terminal = Terminal(self.folder, "--device", "cpu")
        self.addCleanup(terminal.close)
        terminal.read_answer()
        return terminal

    def test_a_command_without_its_colon_is_pointed_out(self) -> None:
        terminal = self.start()
        for word in "help", "quit", "exit":
            self.assertIn(":quit leaves", terminal.enter(word))
        terminal.enter("int quit = 3;")
        self.assertEqual(terminal.enter("quit"), "3\n")

    def test_a_line_can_be_edited(self) -> None:
        self.assertEqual(self.start().enter(f"2 + 4{LEFT}3{CTRL_A}1"), "46\n")

    def test_text_need_not_be_ascii(self) -> None:
        self.assertEqual(self.start().enter('puts("né→x\x7f\x7f!");'), "né!\n")

    def test_the_history_can_be_walked_and_searched_in_a_later_session(self) -> None:
        terminal = self.start()
        terminal.enter("111 * 2")
        terminal.enter("5 + 5")
        self.assertEqual(terminal.enter(UP), "10\n")
        terminal.type(CTRL_D)
        self.assertEqual(terminal.process.wait(), 0)
        later = self.start()
        self.assertEqual(later.enter(UP + UP), "222\n")
        later.type(CTRL_R + "5 +\x05 + 1\r")
        later.read_until(r"\n11\n")

    def test_up_recalls_a_whole_entry_in_a_later_session_too(self) -> None:
        terminal = self.start()
        terminal.enter("7 * 7")
        for line in "for (int i = 0; i < 2; i++) {  // A comment ends with its line.", '  printf("<%d>\\n", i);', "}":
            terminal.enter(line)
        terminal.type(UP + "\r")
        terminal.read_until(r"<0>\n<1>\n")
        terminal.enter(":time 1")
        later = self.start()
        self.assertRegex(later.enter(UP), "^1\ntime: ")
        later.type(UP + UP + "\r")
        later.read_until(r"<0>\n<1>\n")

    def test_tab_completes(self) -> None:
        self.write("programs/first.acc", "")
        terminal = self.start()
        terminal.enter("int temperature = 3;")
        terminal.enter("struct { int n[1]; struct Cell { union { float pressure; }; struct Cell *next; } *cells; } grid;")
        terminal.enter("#define TWELVE 12")
        for typed, completed in [
            ("1 + tempe", "temperature"), ("TWE", "TWELVE"), ("acc_get_num_d", "acc_get_num_devices"),
            ("#pra", "#pragma"), ("#pragma acc para", "parallel"), ("#pragma acc enter ", "enter data"),
            ("#pragma acc parallel loop red", "reduction"), ("#pragma omp parallel num_thr", "threads"),
            ("#pragma acc data copy(tempe", "temperature"), ("#pragma acc data copy", "copyin +copyout"),
            (":pre", ":present"), (":load programs/f", "first.acc"), (":device in", "interp"),
            ("grid.ce", "cells"), ("grid.cells[grid.n[0] + 1].ne", "next"), ("1 + grid.cells->next->pre", "pressure"),
            ('accsh_load_npy("programs/f', "first.acc"), ('puts("a"), tempe', "temperature"), (":help accsh_pl", "accsh_plot"),
        ]:
            terminal.type(typed + "\t")
            terminal.read_until(completed)
            terminal.type(CTRL_U)

    def test_a_pasted_program_works(self) -> None:
        terminal = self.start()
        terminal.type(PROGRAM.replace("\n", "\r"))
        self.assertNotIn("error", terminal.read_until("sum 14\n"))

    def test_main_is_not_called_but_the_user_is_told_how(self) -> None:
        terminal = self.start()
        self.assertEqual(terminal.enter('int main(void) { puts("ran"); }'), "note: main has not run; call it\n")
        self.assertEqual(terminal.enter("main();"), "ran\n")

    def test_an_if_runs_at_once_and_an_empty_line_gives_up_on_a_definition(self) -> None:
        terminal = self.start()
        self.assertEqual(terminal.enter('if (1) puts("yes");'), "yes\n")
        terminal.enter("int f(void); int g(void) { return f(); }")
        self.assertEqual(terminal.prompt, "...> ")
        self.assertIn("[link]", terminal.enter(""))

    def test_ctrl_c_drops_the_entry_that_is_being_typed(self) -> None:
        terminal = self.start()
        terminal.enter("int x = 4;")
        terminal.enter("void f(void) {")
        terminal.type("x = 5;")
        terminal.read_until("5;")
        terminal.type(CTRL_C)
        terminal.read_answer()
        self.assertEqual((terminal.prompt, terminal.enter("x")), ("acc> ", "4\n"))

    def test_ctrl_c_stops_a_loop_a_sleep_and_a_read(self) -> None:
        terminal = self.start()
        for number, wait in enumerate(["for (;;);", "sleep(1000);", "while (getchar() != 'q');"]):
            terminal.type(f'int x = {number}; printf("%d\\n", 6 * 7); {wait}\r')
            terminal.read_until("\n42\n")
            terminal.type(CTRL_C)
            self.assertIn("[interrupted]", terminal.read_answer())
            self.assertEqual(terminal.enter("x"), f"{number}\n")


if __name__ == "__main__":
    unittest.main()
