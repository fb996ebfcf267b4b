"""CSV files as programs and people save them: the values that come of each, or the message."""

import re
import unittest

from command import FAULT, CommandTest

TABLE = "1.5 -2 | 1234.25 4"

SAME_TABLE = [
    "1.5,-2\n1234.25,4\n",
    "x,y\r\n1.5,-2\r\n1234.25,4",
    "x,y\r1.5,-2\r1234.25,4\r",
    "\ufeff1.5,-2\n1234.25,4\n\x1a",
    "x;y\n1,5;-2\n1234,25;4\n",
    "1,5;-2\n1.234,25;4\n",
    "x\ty\n1,5\t-2\n1234,25\t4\n",
    "x|y\n1.5|-2\n1234.25|4\n",
    "   1.5    -2\n  1234.25 \t4  \n",
    "time (s)  height (m)\n1.5 -2\n1234.25 4\n",
    "1.5, -2\n1234.25, 4\n",
    "1.5,\t-2\n1234.25,\t4\n",
    '"x","y"\n"1.5","-2"\n"1,234.25","4"\n',
    '"1,5",-2\n"1234,25",4\n',
    "sep=;\nx;y\n1,5;-2\n1234,25;4\n",
    "x,y,\n1.5,-2,\n1234.25,4,\n",
    "x,y\n1.5,-2,\n1234.25,4,\n",
    "x,y,\n1.5,-2\n1234.25,4\n",
    "1.5,-2,\n1234.25,4\n",
    "\n\nx,y\n\n1.5,-2\n,\n  \n1234.25,4\n,\n,\n",
    "Results\n1.5,-2\n1234.25,4\n",
    "Results of run 7\nx y\n1.5 -2\n1234.25 4\n",
    "Run 7, second try\n\nx,y\n1.5,-2\n1234.25,4\n",
    "Report;\n2024-01-31;\n;\nx;y\n1,5;-2\n1234,25;4\n",
    "# made today, by \"me\n#\n# x y\n1.5 -2\n1234.25 4\n",
    "0.15D+01 -.2d1\n1.23425E3 +4.\n",
]

# The text, options, and the values or the words of the message.
CASES: list[tuple[str, list[str], str]] = [
    ("x\n1\n2\n", [], "1 | 2"),
    ("Report\n\nx\n1\n", ["column=x"], "1"),
    ("Run 7\n1\n2\n", [], "1 | 2"),
    ("Gain,2\nt,x,y\n1,2,3\n", ["column=y"], "3"),
    ("1,2,3\n", [], "1 2 3"),
    ("x,y\n", [], ""),
    ('x\n1\n""\n3\n', [], "1 | nan | 3"),
    ("x,y,z\nNA,,inf\n#N/A,n/a,-Inf\n1,2,NaN\n", [], "nan nan inf | nan nan -inf | 1 2 nan"),
    ("NA,NA\n1,2\n", [], "nan nan | 1 2"),
    ("x,y,z\n1,,3\n4,,6\n", [], "1 nan 3 | 4 nan 6"),
    ("x,y\n1,\n2,\n", [], "1 nan | 2 nan"),
    ("x,ok\n1,True\n2,FALSE\n", [], "1 1 | 2 0"),
    ("Time, Height ,id\n1,2,a\n3,4,7\n", ["column=height", "column=1"], "2 1 | 4 3"),
    ("# t,y\n1,2\n", ["column=y"], "2"),
    # No column is left out unasked.
    (",x\n5,1\n6,2\n", [], "5 1 | 6 2"),
    ("n,x\na,1\nb,2\n", [], "line 2, column 'n' is 'a', which is no number; give \"text=skip\""),
    ("n,x\na,1\nb,2\n", ["text=skip"], "1 | 2"),
    ("t,x\n1,2 kg\n2,3 kg\n", [], "line 2, column 'x' is '2 kg'"),
    ("n,x\na,<0.5\nb,5\n", ["text=skip"], "line 2, column 'x' is '<0.5'"),
    ('when,x,note\n31 Jan 2024, 1.5,"a, ""b""\nc"\n1 Feb 2024, 3,5" nail\n', ["text=skip"], "1.5 | 3"),
    # Nor is a row.
    ("a,\nb,3\n", ["text=skip"], "nan | 3"),
    ("x,y\nERR,ERR\n1,2\n", [], "line 2, column 'x' is 'ERR'"),
    ("x,y\n\nERR,ERR\n1,2\n", [], "line 3, column 'x' is 'ERR'"),
    ("ERR,ERR\n1,2\n", [], "line 1, column 1 is 'ERR'"),
    ("x\nlost\n1\n2\n", [], "line 2, column 'x' is 'lost'"),
    ("15%\n1\n2\n", [], "line 1, column 1 is '15%'"),
    ("x,y\nlost\n1,2\n", [], "line 2 has 1 field"),
    ("x,y\n1,2\n3,4\nlost\n", [], "line 4 has 1 field"),
    ("x,y\n1,2\n3,4\nSource: the lab\n", ["footer=1"], "1 2 | 3 4"),
    ("x,y\n1,2\nx,y\n3,4\n", [], "line 3, column 'x' is 'x'"),
    ("x,y\n1,2\n###,4\n", [], "line 3, column 'x' is '###'"),
    ("###,4\n1,2\n", [], "line 1, column 1 is '###'"),
    ("1 2 # first\n#0 0\n3 4\n", ["comment=#"], "1 2 | 3 4"),
    ("% model\n1,2 % first, of two\n%\n3,4\n", ["comment=%"], "1 2 | 3 4"),
    ("nm,400,500\n1,2,3\n", [], "line 1, column 1 is 'nm', which is no number; give \"header=yes\""),
    ("land,2020,2021\na,5,7\n", ["header=yes", "column=2021"], "7"),
    ("Results\n1,2\n", ["header=no"], "line 1 has 1 field"),
    ("2 3\n1 2 3\n4 5 6\n", [], "line 1 has 2 fields, but line 2 has 3"),
    ("2 3\n1 2 3\n4 5 6\n", ["skip=1"], "1 2 3 | 4 5 6"),
    ("x,y,z\n1,2,3\n4,5,6\n7,8", [], "line 4 has 2 fields, but the header has 3"),
    ("x,y,z\n1,2,3\n4,5,6\n7,8", ["short=fill"], "1 2 3 | 4 5 6 | 7 8 nan"),
    ("x,y\n1,2\n3,4\n5,6,7\n", [], "line 2 has 2 fields, but line 4 has 3"),
    (" 1.000-2.000\n 2.000 3.000\n 3.000 4.000\n", [], "line 1 has 1 field"),
    # No value is guessed.
    ("x\n1\n15%\n", [], "line 3, column 'x' is '15%'"),
    ("x\n1\n(2)\n", [], "line 3, column 'x' is '(2)'"),
    ("x\n1\n-\n", [], "line 3, column 'x' is '-'"),
    ("x\n1\n$2\n", [], "line 3, column 'x' is '$2'"),
    ('x,y\n"1,234",1\n', [], "line 2, column 'x' is '1,234', which may have decimals or thousands"),
    ('x,y\n"1,234",1.5\n', [], "line 2, column 'x' is '1,234', which may"),
    ('x,y\n"1,234",1\n', ["decimal=."], "1234 1"),
    ("x;y\n1.234;2\n", [], "line 2, column 'x' is '1.234', which may"),
    ("x\ty\n1.234\t0,5\n", [], "line 2, column 'x' is '1.234', which may"),
    ("x;y\n1.234;2\n", ["decimal=."], "1.234 2"),
    ("x;y\n1,234;0,5\n", [], "1.234 0.5"),
    ("1.234\t2.345\n", [], "1.234 2.345"),
    ("x\ty\n1,234\t2\n", ["decimal=,"], "1.234 2"),
    ("1,5 -2,0\n1,25 4,0\n", ["decimal=,"], "1.5 -2 | 1.25 4"),
    ("x;y\n1.5;2\n", ["decimal=,"], "line 2, column 'x' is '1.5', which is no number"),
    ("x;y\n1,5;2\n2.5;3\n", [], "line 2, column 'x' is '1,5', but line 3, column 'x' is '2.5'"),
    ("x\n1,5\n2,25\n", [], "line 2 may hold two numbers or one"),
    ("x\n1,5\n2,25\n", ["separator=,"], "1 5 | 2 25"),
    ("x\n1,5\n2\n", ["decimal=,"], "1.5 | 2"),
    ("x\n1,5\n2\n3\n4\n", [], "1.5 | 2 | 3 | 4"),
    ("heads\n12 500\n7 250\n", [], "line 2 may hold several numbers or one"),
    ("heads\n12 500\n7 250\n", ["skip=1"], "12 500 | 7 250"),
    ("u,v\n0,5,1,25\n2,5,3,75\n", [], "line 1 has 2 names, but line 2 has 4 fields"),
    ("Wind, measured\n0,5,1\n2,5,3\n", [], "0 5 1 | 2 5 3"),
    # Other mistakes.
    ('n,x\n"a\nb",1\nc,2\nd,oops\n', ["column=x"], "line 5, column 'x' is 'oops'"),
    ('n,x\na,1\n"b,2\n', [], "line 3 opens a quote"),
    ("x,y\n1,1e999\n", [], "line 2, column 'y' is '1e999', which 'double' cannot hold"),
    ("x,y\n1,2\n", ["column=z"], "no column 'z'; it has 'x', 'y'"),
    ("x,x,y\n1,2,3\n", ["column=x"], "several columns 'x'"),
    ("a,b\nc,d\n", ["text=skip"], "no column of numbers"),
    ("", [], "it is empty"),
    ("PK\3\4", [], "line 1 is not text"),
    ("1\n2\n\0\0\0\n3\n", [], "line 3 is not text"),
]


class Csv(CommandTest):
    def load_all(self, files: list[tuple[bytes, list[str]]]) -> list[str]:
        """The values of each file, or its message. The REPL goes on after one."""
        entries = """void show(double *p, int n, int m) {
                       for (int i = 0; i < n * m; i++) fprintf(stderr, "%s%.10g", !i ? "" : i % m ? " " : " | ", p[i]);
                     }
                     double *p; int n, m;\n"""
        for index, (content, options) in enumerate(files):
            (self.folder / f"{index}.csv").write_bytes(content)
            given = "".join(f', "{option}"' for option in options)
            entries += f'fputs("@", stderr);\naccsh_load_csv("{index}.csv", &p, &n, &m{given}); show(p, n, m);\n'
        answers = self.accsh("--device", "interp", stdin=entries).stderr.split("@")[1:]
        self.assertEqual(len(answers), len(files))
        return answers

    def test_many_ways_to_save_one_table(self) -> None:
        for text, answer in zip(SAME_TABLE, self.load_all([(text.encode(), []) for text in SAME_TABLE])):
            with self.subTest(text):
                self.assertEqual(answer, TABLE)

    def test_encodings(self) -> None:
        text = "Höhe\t°C\r\n1.5\t-2\r\n1234.25\t4\r\n"
        files = [text.encode(name) for name in ("utf-8-sig", "utf-16")]
        files.append(("\ufeff" + text).encode("utf-16-be"))
        self.assertEqual(self.load_all([(file, ["column=Höhe", "column=°C"]) for file in files]), [TABLE] * len(files))
        latin, unmarked, broken = self.load_all([(text.encode("latin-1"), []), (text.encode("utf-16-le"), []),
                                                 ("1\n2".encode("utf-16") + b"\0\xd85\0", [])])
        self.assertEqual(latin, TABLE)
        self.assertIn("line 1 is not text", unmarked)
        self.assertIn("line 2 is not valid UTF-16", broken)

    def test_values_and_messages(self) -> None:
        answers = self.load_all([(text.encode(), options) for text, options, _ in CASES])
        for (text, options, expected), answer in zip(CASES, answers):
            with self.subTest(text, options=options):
                if re.search("[a-z]{4}", expected):
                    self.assertIn(expected, answer)
                else:
                    self.assertEqual(answer, expected)

    def test_what_decides_may_come_late(self) -> None:
        (self.folder / "a.csv").write_text("x;y\n" + "1,250;1\n" * 3000 + "2,5;2\n")
        code = """float *x; short *y; int n;
                  accsh_load_csv("a.csv", &x, &y, &n); printf("%d %g %d", n, x[0], y[3000]);"""
        self.assertEqual(self.accsh("-e", code).stdout, "3001 1.25 2")

    def test_one_column_with_decimal_commas_reads_back(self) -> None:
        code = """double a[] = {1.5, 2.125}, *b; accsh_save_csv("a.csv", a, "decimal=,");
                  int n = accsh_load_csv("a.csv", &b); printf("%d %g %g", n, b[0], b[1]);"""
        self.assertEqual(self.accsh("-e", code).stdout, "2 1.5 2.125")

    def test_integers_are_exact(self) -> None:
        code = 'long *p; accsh_load_csv("a.csv", &p); printf("%ld %ld %ld", p[0], p[1], p[2]);'
        self.write("a.csv", "9223372036854775807,12.0,1.5e3")
        self.assertEqual(self.accsh("-e", code).stdout, "9223372036854775807 12 1500")
        for cell in "9223372036854775808", "1.00000000000000000000001", "NA", "1e99999999999999999999":
            self.write("a.csv", f"1,{cell},3")
            self.assertIn("'long' cannot hold", self.accsh("-e", code, status=FAULT).stderr)


if __name__ == "__main__":
    unittest.main()
