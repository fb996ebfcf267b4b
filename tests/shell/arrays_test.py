"""How the data and picture functions take arrays and options, and what they say of a wrong call."""

import unittest

from command import COMPILE_ERROR, FAULT, CommandTest

SETUP = """int n = 2, m = 3, a[n][m], *flat = a[0], (*rows)[m] = a, *table[] = {a[1], a[0]}, *p, i, j;
for (int k = 0; k < 6; k++) flat[k] = k + 1;
accsh_save_npy("a.npy", a);
accsh_save_csv("a.csv", a);
"""
WHOLE = "1,2,3\n4,5,6\n"


class Arrays(CommandTest):
    def test_shapes(self) -> None:
        shapes = {"a": WHOLE, "rows": WHOLE, "flat, n, m": WHOLE, "flat, 3L, (char)2": "1,2\n3,4\n5,6\n",
                  "flat + 4": "5\n6\n", "a[1]": "4\n5\n6\n", "a, 1": "1,2,3\n", "a, 2, 2": "1,2\n4,5\n",
                  "table, 2, 2": "4,5\n1,2\n", "flat, flat + 3, 2": "1,4\n2,5\n", "a[i++], a[i++]": "1,4\n2,5\n3,6\n",
                  "a, flat, 2": "1,2,3,1\n4,5,6,2\n", "flat, 0": "", "(const int[]){8, 9}": "8\n9\n"}
        code = "".join(f'accsh_save_csv("/dev/stdout", {given}); puts("-");\n' for given in shapes)
        for host in "interp", "native":
            output = self.accsh("--host", host, "-e", SETUP + code).stdout
            self.assertEqual(output.split("-\n")[:-1], list(shapes.values()))

    def test_a_parameter_has_the_shape_of_its_allocation(self) -> None:
        code = """void show(int m, int a[][m]) { accsh_save_csv("/dev/stdout", a); }
                  void make(void) { int a[2][3] = {1, 2, 3, 4, 5, 6}; show(3, a); }
                  make(); make();"""
        for host in "interp", "native":
            self.assertEqual(self.accsh("--host", host, "-e", code).stdout, WHOLE * 2)

    def test_places_to_load_into(self) -> None:
        code = """double big[3][4] = {0}, (*triples)[3], one; long extents[2]; unsigned char count;
                  accsh_load_npy("a.npy", big, 2, 3);
                  size_t all = accsh_load_csv("a.csv", &triples, &count);
                  accsh_load_csv("a.csv", table, 2, 3);
                  accsh_save_npy("one.npy", 2.5f); accsh_load_npy("one.npy", &one);
                  int rank = accsh_npy_shape("a.npy", extents);
                  printf("%g %g %zu %d %g %d %g %d %ld", big[1][0], big[0][3], all, count, triples[1][2], a[0][0], one,
                         rank, extents[1]);"""
        for option in "--check", "--host=native":
            self.assertEqual(self.accsh(option, "-e", SETUP + code).stdout, "4 0 6 2 6 4 2.5 2 3")

    def test_check_sees_what_is_read_and_written(self) -> None:
        kernel = "#pragma acc parallel loop present(a)\nfor (int k = 0; k < 3; k++) a[0][k] += 1;\n"
        start = SETUP + "#pragma acc enter data copyin(a)\n"
        plot = "accsh_plot(NULL, a);"
        self.assertIn("[stale-host]", self.accsh("--check", "-e", start + kernel + plot, status=FAULT).stderr)
        load = 'accsh_save_npy("b.npy", table, 2, 3); accsh_load_npy("b.npy", a);\n'
        self.assertIn("[stale-device]", self.accsh("--check", "-e", start + load + kernel, status=FAULT).stderr)

    def test_wrong_calls(self) -> None:
        calls = {
            'accsh_save_npy("b", flat, 7)': "[bounds]",
            'accsh_save_npy("b", flat, 1L << 62, 8)': "[bounds]",
            'accsh_save_npy("b", flat, -1)': "negative extent -1",
            'accsh_save_npy("b", a, 2, 4)': "[2][4] cannot be its shape",
            'accsh_save_npy("b", table, 3, 3)': "[bounds]",
            'accsh_save_npy("b", table)': "two extents must follow",
            'accsh_save_npy("b", p)': "[null]",
            'int *q = malloc(8); free(q); accsh_save_npy("b", q)': "[use-after-free]",
            'accsh_save_npy("b")': "argument 2 must be an array",
            'accsh_save_npy("b", a, 2.0)': "argument 3 is neither",
            'accsh_load_npy("b", &p)': "cannot load 'b': No such file",
            'accsh_load_npy("a.npy", &p, &i)': "holds [2][3], but the call asks for 1 axis",
            'accsh_load_npy("a.npy", flat, 3, 2)': "holds [2][3], but the array is [3][2]",
            'int (*pairs)[2]; accsh_load_npy("a.npy", &pairs)': "is for rows of [2]",
            'static const int fixed[6] = {1}; accsh_load_npy("a.npy", fixed, 2, 3)': "[read-only]",
            'bool b; accsh_load_npy("a.npy", &p, &b, &j)': "the extent 2, which the 'bool'",
            'accsh_npy_shape("a.npy", &i)': "[bounds]",
            'accsh_load_csv("a.csv", &p, &flat)': "2 pointers for its 3 columns",
            'accsh_load_csv("a.csv", &p, "colum=1")': "'colum=1' is no option",
            'accsh_load_csv("a.csv", &p, "skip=x")': "'skip' takes a count, not 'x'",
            'accsh_save_csv("b", a, "column=x")': "1 names for 3 columns",
            'accsh_save_csv("b", a, flat)': "2 and 6 rows",
            'accsh_plot("b", flat, a[0])': "6 values of x, but a series has 3",
            'accsh_plot("b", a, "min=2", "max=1")': "not below",
            'accsh_plot("b", a, "width=9")': "from 200 to 8000",
            'accsh_plot("b", a, "title=x", "title=y")': "given 2 times",
            'double _Complex z[2]; accsh_plot("b", z)': "complex numbers cannot be drawn",
            'accsh_save_image("b", flat)': "[height][width]",
            'float c[1][1][3] = {0, 2}; accsh_save_image("b", c)': "element [0][0][1] is 2.0",
        }
        entries = "".join(f'fputs("@", stderr);\n{call};\n' for call in calls)
        answers = self.accsh("--device", "interp", stdin=SETUP + entries).stderr.split("@")[1:]
        self.assertEqual(len(answers), len(calls))
        for (call, cause), answer in zip(calls.items(), answers):
            with self.subTest(call):
                self.assertIn(cause, answer.partition("\n")[0])
        self.assertFalse((self.folder / "b").exists())

    def test_wrong_types_are_found_before_the_run(self) -> None:
        for array in "(void *)0", "(struct { int x; }[1]){0}", "(int ***)0":
            result = self.accsh("-e", f'puts("ran"); accsh_save_npy("b", {array});', status=COMPILE_ERROR)
            self.assertEqual(result.stdout, "")
            self.assertIn("argument 2 has the type", result.stderr)


if __name__ == "__main__":
    unittest.main()
