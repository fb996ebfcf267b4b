"""Milliseconds for CuPy's prefix sum and sort of N elements on the device: the best of three."""

import sys
import time
from collections.abc import Callable

import cupy

N = int(sys.argv[1]) if len(sys.argv) > 1 else 1 << 24


def report(name: str, make: Callable[[], cupy.ndarray], action: Callable[[cupy.ndarray], object]) -> None:
    times = []
    for _ in range(3):
        array = make()
        cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        action(array)
        cupy.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
    print(f"{name:24} {1e3 * min(times):9.3f}")


report("prefix sum, int", lambda: cupy.ones(N, cupy.int32), lambda a: cupy.cumsum(a, dtype=cupy.int32, out=a))
report("prefix sum, double", lambda: cupy.random.rand(N), lambda a: cupy.cumsum(a, out=a))
report("sort, int", lambda: cupy.random.randint(-2**31, 2**31 - 1, N, dtype=cupy.int32), lambda a: a.sort())
report("sort, double", lambda: cupy.random.randn(N), lambda a: a.sort())
