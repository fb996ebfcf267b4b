"""The cost of a call from Python into a script, at best of several runs. It needs `accsh` and NumPy on the path."""

import timeit

SETUP = """
import accsh, numpy
script = accsh.compile('''
    void nothing(void) {}
    int add(int a, int b) { return a + b; }
    void saxpy(double a, const double *x, double *y, int n) { for (int i = 0; i < n; i++) y[i] += a * x[i]; }
''', device="cpu")
x, y = numpy.ones(4), numpy.ones(4)
"""
CALLS = 200_000

for call in "script.nothing()", "script.add(1, 2)", "script.saxpy(2.0, x, y, 4)":
    print(f"{call:28}{1e6 * min(timeit.repeat(call, SETUP, number=CALLS, repeat=7)) / CALLS:.2f} µs")
