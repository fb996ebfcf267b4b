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
    "1,5;-2\n1\u00a0234,25;4\n",
    "1.5;-2\n1'234.25;4\n",
    "x\ty\n1,5\t-2\n1234,25\t4\n",
    "x|y\n1.5|-2\n1234.25|4\n",
    "| x | y |\n|---|---|\n| 1.5 | -2 |\n| 1234.25 | 4 |\n",
    "   1.5    -2\n  1234.25 \t4  \n",
    "time (s)  height (m)\n1.5 -2\n1234.25 4\n",
    "1,5 -2,0\n1234,25 4,0\n",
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
    ",x,y\n0,1.5,-2\n1,1234.25,4\n",
    ",0,1\n0,1.5,-2\n1,1234.25,4\n",
    '"","x","y"\n"1",1.5,-2\n"2",1234.25,4\n',
    '"x" "y"\n"1" 1.5 -2\n"2" 1234.25 4\n',
    "x y\n1 1.5 -2\n2 1234.25 4\n",
    "Model,MSO\nGain,2\n\nx,y\n1.5,-2\n1234.25,4\n",
    "x;y;street\n1,5 kg;-2°C;12 Main St\n1234,25 kg;4°C;7 High St\n",
    "Results\n1.5,-2\n1234.25,4\n",
    "Run 7, second try\n\nx,y\n1.5,-2\n1234.25,4\nSource: the lab\n",
    "Report,,\n,,\nday,x,y\n,m,-\n2024-01-05,1.5,-2\n2024-01-06,1234.25,4\n",
    "Samples,2,\nRate,50,\nname,x,y\na,1.5,-2\nb,1234.25,4\n",
    "Samples,2\nx,y\n1.5,-2\n1234.25,4\n",
    "# made today, by \"me\n# x y\n1.5 -2 # first\n#0 0\n1234.25 4\n",
    "% model\n1.5,-2 # first, of two\n// more\n1234.25,4\n",
    "x,y\n1.5,-2\nx,y\n1234.25,4\n",
    "0.15D+01 -.2d1\n1.23425E3 +4.\n",
    "0.15+001 -2\n1234.25 4\n",
    'x,y\n150%,(2)\n"$1,234.25",4 €\n',
    "１．５,－２\n1234.25,4\n",
    "x,y\n1.5,−2\n1234.25,4\n",
    'when,x,note,y\n31 Jan 2024 12:00, 1.5,"a, ""b""\nc",-2\n1 Feb 2024 13:00, 1234.25,5" nail; d,4\n',
    "31.01.2024;1,5;-2\n01.02.2024;1234,25;4\n",
]

# The text, options, and the values or the words of the message.
CASES: list[tuple[str, list[str], str]] = [
    ("x\n1\n2\n", [], "1 | 2"),
    ('Report\n""\nx\n1\n', ["column=x"], "1"),
    ("x\nabout 1.5\n2\n3\n", [], "line 2, column 'x' is 'about 1.5'"),
    ("Run 7\n1\n2\n", [], "1 | 2"),
    ("n,x\na,<0.5\nb,5\nc,6\n", [], "line 2, column 'x' is '<0.5'"),
    ("n,x\na,n.d.\nb,5\n", [], "nan | 5"),
    ("t,x\n12:00,OVER\n12:01,5\n12:02,6\n", [], "line 2, column 'x' is 'OVER'"),
    (" 1.000-2.000\n 2.000 3.000\n 3.000 4.000\n", [], "line 1"),
    (" 1.0-2.0-3.0\n 1.5-2.0-3.0\n 2.0 3.0 1.0\n 3.0 4.0 1.0\n", [], "line 1"),
    ("5%,95%\n1.1,2.2\n", [], "line 1 may be the header"),
    ("t,x\n1,2 kg\n2,3\n", [], "line 2, column 'x' is '2 kg'"),
    ("x;y;z\n $-  ;#WERT!;WAHR\n$2;1,5;FALSCH\n", [], "0 nan 1 | 2 1.5 0"),
    ("1,2,3\n", [], "1 2 3"),
    ("x,y\n", [], ""),
    ('x\n1\n""\n3\n', [], "1 | nan | 3"),
    ("x\n1,5\n2\n", ["decimal=,"], "1.5 | 2"),
    ('x\n"1,234"\n"2,345"\n', [], "1234 | 2345"),
    ("x,y,z\nNA,,inf\n#N/A,n/a,-Inf\n1,2,NaN\n", [], "nan nan inf | nan nan -inf | 1 2 nan"),
    ("NA,NA\n1,2\n", [], "nan nan | 1 2"),
    ("day,x\n2024-01-01,\n2024-01-02,3\n", [], "nan | 3"),
    ("x,y,z\n1,,3\n4,,6\n", [], "1 nan 3 | 4 nan 6"),
    ("x,ok\n1,True\n2,FALSE\n", [], "1 1 | 2 0"),
    ('x,y\n"1,234",1\n"12,34,567",2\n', [], "1234 1 | 1234567 2"),
    ("x;y\n1.234;0,5\n", [], "1234 0.5"),
    ("1.234\t2.345\n", [], "1.234 2.345"),
    ("nm,400,500\n1,2,3\n", [], "1 2 3"),
    ("Time, Height ,id\n1,2,a\n3,4,7\n", ["column=height", "column=1"], "2 1 | 4 3"),
    ("# t,y\n1,2\n", ["column=y"], "2"),
    ("g,,h\nt,y,z\ns,m,m\n1,2,3\n", ["column=y"], "2"),
    (",x\n5,1\n6,2\n", ["column=1"], "5 | 6"),
    ("x;y\n1.234;2\n", [], "line 2, column 'x' is '1.234', which may have decimals or thousands"),
    ("x;y\n1.234;2\n", ["decimal=."], "1.234 2"),
    ("x\ty\n1,234\t2\n", [], "line 2, column 'x' is '1,234', which may"),
    ("x\ty\n1,234\t2\n", ["decimal=,"], "1.234 2"),
    ("x;y\n1.5;2\n", ["decimal=,"], "line 2, column 'x' is '1.5', which is no number"),
    ("x;y\n1,5;2\n2.5;3\n", [], "line 2, column 'x' is '1,5', but line 3 has '2.5'"),
    ("x\n1,5\n2,25\n", [], "line 2 may hold two numbers or one"),
    ("x\n1,5\n2,25\n", ["separator=,"], "1 5 | 2 25"),
    ("x\n1,5\n2\n3\n4\n", [], "1.5 | 2 | 3 | 4"),
    ("land,2020,2021\na,5,7\n", [], "line 1 may be the header"),
    ("land,2020,2021\na,5,7\n", ["header=yes", "column=2021"], "7"),
    ("0,1,2\n0.5,0.25,0.75\n", [], "line 1 may be the header"),
    ("0,1,2\n0.5,0.25,0.75\n", ["header=no"], "0 1 2 | 0.5 0.25 0.75"),
    ("n,x\na,1\nb,2\nTotal,3\n", [], "line 4 begins with 'Total'"),
    ("n,x\na,1\nb,2\nTotal,3\n", ["footer=1"], "1 | 2"),
    ("n,x\n#7,1\nb,2\n", [], "line 2 may be a comment or a row"),
    ("n,x\n#7,1\nb,2\n", ["comment="], "1 | 2"),
    ("n,x\n#7,1\nb,2\n", ["comment=#"], "2"),
    ("1 2\n3,4\n5,6\n7,8\n", [], "line 1 has 1 field"),
    ("2 3\n1 2 3\n4 5 6\n", [], "line 1 has 2 fields, but the table has 3"),
    ("2 3\n1 2 3\n4 5 6\n", ["skip=1"], "1 2 3 | 4 5 6"),
    ("x,y,z\n1,2,3\n4,5,6\n7,8", [], "line 4 has 2 fields"),
    ("x,y,z\n1,2,3\n4,5,6\n7,8", ["short=fill"], "1 2 3 | 4 5 6 | 7 8 nan"),
    ("x,y\n1,2\n3,4\n5,6,7\n", [], "line 4 has 3 fields"),
    ("x,y\nabout 1,2\n3,4\n", [], "line 2, column 'x' is 'about 1', which is no number"),
    ("x\n1.2.3\n3\n4\n", [], "line 2, column 'x' is '1.2.3'"),
    ('n,x\n"a\nb",1\nc,2\nd,oops\n', [], "line 5, column 'x' is 'oops'"),
    ("x,y\n1,2\npause\n3,4\n", [], "line 3 has 'pause' in the midst"),
    ('n,x\na,1\n"b,2\n', [], "line 3 opens a quote"),
    ("x,y\n1,1e999\n", [], "line 2, column 'y' is '1e999', which 'double' cannot hold"),
    ("x,y\n1,2\n", ["column=z"], "no column 'z'; it has 'x', 'y'"),
    ("x,x\n1,2\n", ["column=x"], "several columns 'x'"),
    ("a,b\nc,d\n", [], "no row of numbers"),
    ("", [], "it is empty"),
    ("PK\3\4", [], "not text"),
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
        files = [text.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "latin-1")]
        files.append(("\ufeff" + text).encode("utf-16-be"))
        self.assertEqual(self.load_all([(file, ["column=Höhe", "column=°C"]) for file in files]), [TABLE] * len(files))

    def test_values_and_messages(self) -> None:
        answers = self.load_all([(text.encode(), options) for text, options, _ in CASES])
        for (text, options, expected), answer in zip(CASES, answers):
            with self.subTest(text, options=options):
                if re.search("[a-z]{4}", expected):
                    self.assertIn(expected, answer)
                else:
                    self.assertEqual(answer, expected)

    def test_what_decides_may_come_late(self) -> None:
        (self.folder / "a.csv").write_text("x;y\n" + "1.250;1\n" * 3000 + "2,5;2\n")
        code = """float *x; short *y; int n;
                  accsh_load_csv("a.csv", &x, &y, &n); printf("%d %g %d", n, x[0], y[3000]);"""
        self.assertEqual(self.accsh("-e", code).stdout, "3001 1250 2")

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
