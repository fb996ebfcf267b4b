"""Single analyses and passes: C goes in, and the verdict or the IR comes out."""

import re
import unittest

from command import USAGE_ERROR, CommandTest

PARAMETERS = "int n, int k, double *a, double *b, int *at, double (*m)[64], double **rows"
HELPERS = "int g; int twice(int x) { return 2 * x; } void bump(void) { g++; } void put(double *p) { *p = 1; }\n"
PARALLEL, TESTED, IN_ORDER = "is parallel: its iterations are independent\n", "if a test at launch", "runs in order"


def function(body: str, directive: str) -> str:
    return f"{HELPERS}double f({PARAMETERS}) {{ double s = 0, t = 0; _Bool ok = 1;\n#pragma acc {directive}\n{body}\n" \
           "return s + ok; }\n"


class PlanTest(CommandTest):
    def ir(self, after: str, body: str, *options: str, directive: str = "parallel loop") -> str:
        return self.accsh("--verify-ir", *options, "--emit", f"ir={after}", "-e", function(body, directive)).stdout

    def info(self, body: str) -> str:
        return self.accsh("--verify-ir", "--info", "--emit", "ir", "-e", function(body, "kernels")).stderr


class Verdicts(PlanTest):
    def expect(self, verdict: str, *bodies: str) -> None:
        for body in bodies:
            with self.subTest(body):
                lines = re.findall(r"loop over 'i' .*\n", self.info(f"for (int i = 0; i < n; i++) {{ {body} }}"))
                self.assertIn(verdict, lines[0])

    def test_subscripts_that_never_meet(self) -> None:
        self.expect(PARALLEL, "a[i] += 1;", "a[2 * i] = a[2 * i + 1];", "a[i] = twice(i);",
                    "for (int j = 0; j < 64; j++) m[i][j] = m[i][63 - j];")

    def test_what_only_a_launch_can_know(self) -> None:
        self.expect(TESTED, "a[i] = b[i];", "a[i] = a[i + k];", "a[i * k] = 0;", "rows[i][0] = 1;")

    def test_the_row_of_a_sparse_matrix(self) -> None:
        for statement, verdict in [("a[j] *= 2;", "is parallel"), ("a[j + 1] = a[j];", IN_ORDER),
                                   ("a[at[j]] += 1;", IN_ORDER), ("a[(short)j] += 1;", IN_ORDER)]:
            body = f"for (int i = 0; i < n; i++) for (int j = at[i]; j < at[i + 1]; j++) {statement}"
            info = self.accsh("--info", "--emit", "ir", "-e", function(body, "parallel loop")).stderr
            self.assertRegex(info, f"loop over 'j' {verdict}")

    def test_a_row_whose_bound_alone_is_loaded(self) -> None:
        body = ("for (int i = 0; i < n; i++) { double row = 0; "
                "for (int j = 0; j < at[n - i]; j++) row += b[at[j]]; a[i] -= row; }")
        info = self.accsh("--info", "--emit", "ir", "-e", function(body, "parallel loop")).stderr
        self.assertRegex(info, "loop over 'i' ")

    def test_dependences_through_memory(self) -> None:
        self.expect(IN_ORDER, "a[i + 1] = a[i];", "a[at[i]] += 1;", "a[0] += b[i];", "a[i / 2] = i;",
                    "\n#pragma acc loop vector reduction(+:a[0:n])\nfor (int j = 0; j < k; j++) a[i] += j;")

    def test_effects_of_calls(self) -> None:
        self.expect(IN_ORDER, "bump(); a[i] = g;", "put(a);", 'printf("%d", i);')
        self.expect(PARALLEL, "put(&a[i]);", "double own; put(&own); a[i] = own;")

    def test_scalars(self) -> None:
        self.expect(PARALLEL, "t = a[i]; a[i] = t * t;", "s = a[i];", "s += a[i];", "s = fmax(s, a[i]);")
        self.expect(IN_ORDER, "if (a[i] > 0) s = i;", "s += a[i] * s;", "s += a[i]; a[i] = s;",
                    "switch (at[i]) { case 1: t = i; } a[i] = t;")

    def test_operands_that_a_short_circuit_skips(self) -> None:
        self.expect(PARALLEL, "ok = a[i] > 0 && ok;", "ok = ok && i != k;")
        self.expect(TESTED, "ok = ok && a[i] > 0;")
        self.expect(IN_ORDER, "ok = ok && a[at[i]] > 0;", "ok = ok || 100 / i > k;")

    def test_loops_that_are_not_counted(self) -> None:
        for loop in ["for (int i = 0; i < n; i++) n -= at[i];", "for (int i = 0; i < n; i++) i += at[i];",
                     "for (int i = 0; i < n; i++) if (a[i] < 0) break;"]:
            with self.subTest(loop):
                self.assertIn(IN_ORDER, self.info(loop))


class Passes(PlanTest):
    LOOP = "for (int i = 0; i < n; i++) "

    def expect_only_with(self, name: str, pattern: str, body: str, *options: str) -> None:
        self.assertRegex(self.ir(name, body, *options), pattern)
        self.assertNotRegex(self.ir(name, body, *options, "--disable-pass", name), pattern)

    def test_count_loops(self) -> None:
        text = self.ir("count-loops", "for (int i = 10; i > 1; i -= 3) a[i] = 0;")
        self.assertRegex(text, r"for %\d+ in 0, 3, 1 <loop independent")

    def test_inline_calls(self) -> None:
        self.expect_only_with("inline-calls", r"(?s)\A(?!.*twice\()", self.LOOP + "a[i] = twice(i);")

    def test_hoist_invariants(self) -> None:
        body = self.LOOP + "for (int j = 0; j < k * k + 7; j++) m[i][j] = 0;"
        self.expect_only_with("hoist-invariants", r"(?s)\(k \* k\).*for .*for ", body)

    def test_inner_loops(self) -> None:
        body = self.LOOP + "for (int j = 0; j < 64; j++) m[i][j] = 0;"
        self.expect_only_with("inner-loops", r"(?s)independent.*independent", body)

    def test_parallelize(self) -> None:
        for options, mode in [((), "independent"), (("--disable-pass", "parallelize"), "seq")]:
            text = self.ir("parallelize", self.LOOP + "a[i] = 0;", *options, directive="kernels")
            self.assertIn(f"<loop {mode}", text)

    def test_infer_scalars(self) -> None:
        self.assertIn("reduction(+:s)", self.ir("infer-scalars", self.LOOP + "s += a[i];", directive="kernels"))

    def test_assign_levels(self) -> None:
        text = self.ir("assign-levels", self.LOOP + "{ a[i] = 0;\n#pragma acc loop\nfor (int j = 0; j < 64; j++) "
                       "m[i][j] = 0; }")
        self.assertRegex(text, r"(?s)-> gang.*-> vector")

    def test_hoist_checks(self) -> None:
        self.expect_only_with("hoist-checks", "unchecked f64", self.LOOP + "a[i] = 0;")
        self.assertNotIn("unchecked f64", self.ir("hoist-checks", self.LOOP + "a[at[i]] = 0;"))

    def test_host_loops(self) -> None:
        program = "void clear(double *a, int n) { for (int i = 0; i < n; i++) a[i] = 0; }"
        self.assertIn("unchecked f64", self.accsh("--emit", "ir=host-loops", "-e", program).stdout)
        self.assertNotIn("unchecked f64", self.accsh("--emit", "ir=sema", "-e", program).stdout)

    PRODUCT = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) { double sum = 0; %s " \
              "for (int l = 0; l < k; l++) sum += a[i * k + l] * a[j * k + l]; b[i * n + j] = sum; }"

    def test_tile_products(self) -> None:
        for inner in ["", "\n#pragma acc loop reduction(+:sum)\n"]:
            for options, is_tiled in [((), True), (("--disable-pass", "tile-products"), False)]:
                text = self.ir("tile-products", self.PRODUCT % inner, *options, directive="parallel loop collapse(2)")
                self.assertEqual("matrix multiply" in text, is_tiled)

    def test_tensor_cores_only_where_the_gpu_has_them(self) -> None:
        program = function(self.PRODUCT % "", "parallel loop collapse(2)")
        for arch, instructions in [("sm_70", set()), ("sm_80", {"m8n8k4"}), ("sm_90", {"m16n8k4"})]:
            ptx = self.accsh("--emit", "ptx", "--arch", arch, "-e", program).stdout
            self.assertEqual(set(re.findall(r"mma\.sync\.aligned\.(\w+)", ptx)), instructions)
            self.assertIn("st.shared", ptx)

    def test_stage(self) -> None:
        self.expect_only_with("stage", "barrier 32", self.LOOP + "for (int j = 1; j < k; j++) m[i][j] += m[i][j - 1];")
        self.expect_only_with("stage", "barrier 32", self.LOOP + "m[i][0] = m[i][1] + m[i][2];")

    def test_interleave(self) -> None:
        body = self.LOOP + "{ double own[k]; own[at[i]] = 1; a[i] = own[0]; }"
        self.expect_only_with("interleave", r"own\)\)\) \* 32", body)

    def test_lift_members(self) -> None:
        program = "struct S { int n; double *a; }; void f(struct S *s) {\n#pragma acc parallel loop\n" \
                  "for (int i = 0; i < s->n; i++) s->a[i] = 0; }"
        for options, loads in [((), False), (("--disable-pass", "lift-members"), True)]:
            self.assertEqual("ptr[" in self.accsh(*options, "--emit", "ir=lift-members", "-e", program).stdout, loads)

    def test_tables(self) -> None:
        program = "const int t[2] = {123457, 2}; void f(int *a) {\n#pragma acc parallel loop\n" \
                  "for (int i = 0; i < 9; i++) a[i] = t[0]; }"
        for options, is_folded in [((), True), (("--disable-pass", "tables"), False)]:
            self.assertEqual("123457" in self.accsh(*options, "--emit", "ptx", "-e", program).stdout, is_folded)

    def test_batch_loads(self) -> None:
        program = function(self.LOOP + "{ a[at[i]] += 1; b[at[i]] += 1; if (k) while (a[0] < 0) {} }", "parallel loop")
        for options, order in [((), "ld ld st st"), (("--disable-pass", "batch-loads"), "ld st ld st")]:
            ptx = self.accsh(*options, "--emit", "ptx", "-e", program).stdout
            self.assertIn(order, " ".join(re.findall(r"(ld|st)\.global\.[bf]64", ptx)))

    def test_info_names_what_a_launch_decides(self) -> None:
        rows = self.LOOP + "{ double sum = 0;\n#pragma acc loop reduction(+:sum)\n" \
                           "for (int j = at[i]; j < at[i + 1]; j++) sum += b[j];\na[i] = sum; }"
        for name, directive, body, remark in [
                ("balance-rows", "parallel loop", rows, "cut into pieces"),
                ("interleave", "parallel loop", self.LOOP + "{ double own[k]; own[0] = 1; a[i] = own[0]; }", "interleaved"),
                ("residency", "parallel loop copy(a[0:n])", self.LOOP + "a[i] = 0;", "stays on the device"),
                ("reshape", "parallel loop num_gangs(8)", self.LOOP + "a[i] = 0;", "sized for the GPU")]:
            for options, is_said in [((), True), (("--disable-pass", name), False)]:
                info = self.accsh(*options, "--info", "--emit", "ir", "-e", function(body, directive)).stderr
                self.assertEqual(remark in info, is_said)

    def test_a_histogram_waits_once_with_all_its_threads(self) -> None:
        text = self.ir("distribute", self.LOOP + "{\n#pragma acc atomic\nat[(int)a[i]]++; }")
        self.assertRegex(text, r"\n  barrier")
        self.assertNotRegex(text, r"\n    +barrier")


class Instruments(PlanTest):
    def passes(self, need: str) -> list[str]:
        rows = [line.split() for line in self.accsh("--list-passes").stdout.splitlines()]
        return [row[0] for row in rows if row[1] == need]

    def test_every_pass_prints(self) -> None:
        for name in self.passes("required") + self.passes("optional"):
            with self.subTest(name):
                if name == "futures":  # It changes host code, and only after a reduction.
                    text = self.ir(name, "for (int i = 0; i < n; i++) s += b[i];", directive="parallel loop reduction(+:s)")
                    self.assertIn("__accsh_promise(", text)
                else:
                    self.assertIn("f64[", self.ir(name, "for (int i = 0; i < n; i++) a[i] = 0;"))

    def test_only_an_optional_pass_can_be_off(self) -> None:
        for name, message in [("launch", "is required"), ("lunch", "there is no pass 'lunch'")]:
            self.assertIn(message, self.accsh("--disable-pass", name, "-e", ";", status=USAGE_ERROR).stderr)
        self.assertIn("no pass 'lunch'", self.accsh("--emit", "ir=lunch", "-e", ";", status=USAGE_ERROR).stderr)

    def test_sequential_runs_even_a_false_promise_in_order(self) -> None:
        program = "static int a[99999]; int lag = 1;\n#pragma acc parallel loop\n" \
                  'for (int i = lag; i < 99999; i++) a[i] = a[i - lag] + 1;\nprintf("%d", a[99998]);'
        self.assertEqual(self.accsh("--sequential", "--device", "cpu", "-e", program).stdout, "99998")

    def test_ptx_is_one_module(self) -> None:
        program = 'double a[9];\n#define CLEAR _Pragma("acc parallel loop") for (int i = 0; i < 9; i++) a[i] = 0;\n' \
                  "CLEAR CLEAR"
        ptx = self.accsh("--emit", "ptx", "-e", program).stdout
        self.assertEqual(ptx.count(".version"), 1)
        self.assertEqual(len(set(re.findall(r"\.entry (\w+)", ptx))), 2)


if __name__ == "__main__":
    unittest.main()
