"""Calls from Python: values, arrays, errors, output, Ctrl-C and threads."""

import array
import contextlib
import gc
import io
import os
import signal
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

import accsh
import numpy as np

SAXPY = """void saxpy(double a, const double *x, double *y, int n) {
  #pragma acc parallel loop
  for (int i = 0; i < n; i++) y[i] += a * x[i];
}"""
SPIN = """void spin(volatile int *flags) {
  #pragma acc parallel num_gangs(1) copy(flags[0:2])
  for (flags[0] = 1; flags[1] == 0;);
}
int answer(void) { return 42; }"""


def identity(type_name: str) -> accsh.Function:
    return accsh.compile(f"{type_name} same({type_name} x) {{ return x; }}", device="interp").same


class Values(unittest.TestCase):
    def test_a_value_comes_back_as_it_went(self) -> None:
        for name, value in [("signed char", -128), ("unsigned short", 65535), ("long", -2**63), ("bool", True),
                            ("unsigned long", 2**64 - 1), ("float", 0.5), ("long double", 0.1),
                            ("float _Complex", 1 - 2j), ("long double _Complex", 0.1j), ("const char *", "né"),
                            ("void *", None)]:
            result = identity(name)(value)
            self.assertEqual((result, type(result)), (value, type(value)), name)

    def test_numbers_of_numpy_and_narrower_kinds_convert(self) -> None:
        for value in 1, True, np.float32(1), np.float64(1), np.uint8(1), np.bool_(True), np.array(1.0):
            self.assertEqual(identity("double _Complex")(value), 1)

    def test_what_does_not_fit_is_refused(self) -> None:
        for name, value in [("int", 2.0), ("int", 2**31), ("unsigned", -1), ("long", 2**64), ("long", -2**63 - 1),
                            ("bool", 2), ("double", 1j), ("double", "1"), ("double", None), ("double", np.ones(1)),
                            ("double *", 0), ("double *", "text"), ("double *", [1.0])]:
            with self.subTest(name=name, value=value), self.assertRaisesRegex(accsh.ArgumentError, "argument 1"):
                identity(name)(value)

    def test_what_cannot_pass_says_so(self) -> None:
        script = accsh.compile("struct P { int x; } p; void take(struct P p) {} struct P give(int n) { return p; }"
                               "void any(int n, ...) {}")
        for function in accsh.functions(script):
            with self.assertRaisesRegex(accsh.Error, r"\[unsupported\]"):
                function(1)

    def test_a_reference_keeps_its_type_and_its_bounds(self) -> None:
        source = """int *make(void) { return calloc(2, 4); } const int *guard(int *p) { return p; }
            int at(int *p, int i) { return p[i]; } void drop(void *p) { free(p); } void real(double *p) {}"""
        script = accsh.compile(source)
        pointer = script.make()
        self.assertEqual(script.at(pointer, 1), 0)
        self.assertRaisesRegex(accsh.Error, r"\[bounds\]", script.at, pointer, 2)
        self.assertRaisesRegex(TypeError, "a pointer to 'int'", script.real, pointer)
        self.assertRaisesRegex(TypeError, "a pointer to 'const int'", script.at, script.guard(pointer), 0)
        self.assertRaises(accsh.Error, accsh.compile(source).at, pointer, 0)
        script.drop(pointer)
        self.assertRaisesRegex(accsh.Error, r"\[use-after-free\]", script.at, pointer, 0)


class Arrays(unittest.TestCase):
    def test_an_array_is_used_in_place_within_its_bounds(self) -> None:
        for script in accsh.compile(SAXPY, device="interp"), accsh.compile(SAXPY, device="cpu"):
            y = np.ones(6)
            script.saxpy(2, y[1:4], y[1:4], 3)
            self.assertEqual(y.tolist(), [1, 3, 3, 3, 1, 1])
            with self.assertRaises(accsh.Error) as caught:
                script.saxpy(2, np.ones(6), y[:4], 5)
            self.assertEqual((caught.exception.kind, caught.exception.line, y[4]), ("bounds", 3, 1))

    def test_the_script_has_the_very_memory_and_for_one_call(self) -> None:
        script = accsh.compile("double *kept; long keep(double *p) { return (long)(kept = p); }")
        x = np.ones(3)
        self.assertEqual(script.keep(x), x.ctypes.data)
        self.assertRaises(accsh.Error, accsh.evaluate, script, "*kept")

    def test_each_type_of_element(self) -> None:
        types = {"bool": "?", "signed char": "i1", "unsigned short": "u2", "int": "i4", "long": "i8", "float": "f4",
                 "unsigned long": "u8", "long double": "g", "float _Complex": "c8", "double _Complex": "c16"}
        for name, code in types.items():
            last = accsh.compile(f"{name} last(int m, {name} a[][m]) {{ return a[1][m - 1]; }}").last
            self.assertEqual(last(2, np.eye(2, dtype=code)), 1)
            for other in set(types.values()) - {code}:
                self.assertRaisesRegex(TypeError, "an array of", last, 2, np.eye(2, dtype=other))

    def test_other_buffers(self) -> None:
        script = accsh.compile("int first(const unsigned char *b) { return *b; } void set(int *p) { *p = 9; }")
        numbers = array.array("i", [0])
        script.set(numbers)
        numbers.append(script.first(b"A"))  # It could not grow if it were still lent.
        self.assertEqual(numbers.tolist(), [9, 65])

    def test_an_array_is_never_copied_to_make_it_fit(self) -> None:
        saxpy = accsh.compile(SAXPY).saxpy
        frozen = np.frombuffer(np.ones(4).tobytes())
        y = np.zeros(4)
        saxpy(1, frozen, y, 4)
        self.assertEqual(y.sum(), 4)
        for bad, reason in [(frozen, "read-only"), (np.ones(8)[::2], "strided"), (np.ones(4)[::-1], "strided"),
                            (np.ones((2, 2)).T, "strided"), (np.ones(4, ">f8"), "byte order"),
                            (np.ones(4, object), "not plain"), (np.ones(4, "f2"), "no type")]:
            self.assertRaisesRegex(accsh.ArgumentError, f"argument 3 .*{reason}", saxpy, 1, frozen, bad, 4)


class Scripts(unittest.TestCase):
    def test_a_function_follows_its_definition_and_outlives_its_script(self) -> None:
        script = accsh.compile("int f(void) { return 1; }")
        function = script.f
        accsh.run(script, "double f(double x) { return x; }")
        self.assertEqual(script.f.prototype, "double f(double x)")
        del script
        gc.collect()
        self.assertEqual(function(2.5), 2.5)

    def test_mistakes_are_not_passed_over(self) -> None:
        script = accsh.compile("int n;")
        self.assertRaises(AttributeError, setattr, script, "n", 1)
        self.assertRaises(AttributeError, getattr, script, "n")
        self.assertRaisesRegex(accsh.Error, "status 3", accsh.run, script, "int main(void) { return 3; }")
        self.assertRaisesRegex(accsh.Error, r"(?s)^a.c:1:5: .*\[undeclared\]", accsh.run, script, "n = m;", name="a.c")
        self.assertRaises(ValueError, accsh.compile, "", device="tpu")
        self.assertRaises(TypeError, accsh.compile, "", libraries="m")

    def test_options_reach_the_engine(self) -> None:
        race = "int b[1] = {0};\n#pragma acc parallel loop\nfor (int i = 0; i < 9; i++) b[i / 9]++;"
        self.assertRaisesRegex(accsh.Error, r"\[race\]", accsh.compile, race, check=True)
        opens = f'!!fopen("{__file__}", "r")'
        self.assertEqual([accsh.evaluate(accsh.compile("", sandboxed=flag), opens) for flag in (False, True)], [1, 0])

    def test_output_goes_to_the_streams_of_python(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()) as errors:
            accsh.compile("""putchar(0xC3); fflush(stdout); putchar(0xA9); fputs("e", stderr);
                #pragma omp parallel num_threads(3)
                printf("x");""", device="cpu")
        self.assertEqual((output.getvalue(), errors.getvalue()), ("éxxx", "e"))


class Threads(unittest.TestCase):
    def test_python_runs_while_a_script_does(self) -> None:
        flags = np.zeros(2, np.int32)
        with ThreadPoolExecutor() as pool:
            call = pool.submit(accsh.compile(SPIN, device="cpu").spin, flags)
            while flags[0] == 0 and not call.done():
                time.sleep(0.01)
            flags[1] = 1
            self.assertIsNone(call.result())

    def test_threads_take_turns_with_a_script(self) -> None:
        count = accsh.compile("int n; int count(void) { int m = n; sched_yield(); return n = m + 1; }").count
        with ThreadPoolExecutor(4) as pool:
            calls = [pool.submit(count) for _ in range(400)]
            self.assertEqual(sorted(call.result() for call in calls), list(range(1, 401)))

    def test_ctrl_c_stops_an_endless_kernel(self) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for script in accsh.compile(SPIN, device="interp"), accsh.compile(SPIN, device="cpu"):
            threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
            self.assertRaises(KeyboardInterrupt, script.spin, np.zeros(2, np.int32))
            self.assertEqual(script.answer(), 42)
        self.assertRaises(KeyboardInterrupt, signal.raise_signal, signal.SIGINT)


if __name__ == "__main__":
    unittest.main()
