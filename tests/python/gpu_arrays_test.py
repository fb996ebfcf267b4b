"""Arrays of CuPy and PyTorch on a real GPU. Each part is skipped where its library is missing."""

import importlib.util
import unittest
from typing import Any

import accsh

SOURCE = """void saxpy(float a, const float *x, float *y, int n) {
  #pragma acc parallel loop
  for (int i = 0; i < n; i++) y[i] += a * x[i];
}
double total(const float *x, int n) {
  double sum = 0;
  #pragma acc parallel loop reduction(+:sum)
  for (int i = 0; i < n; i++) sum += x[i];
  return sum;
}"""
COUNT = 1 << 22


class Arrays(unittest.TestCase):
    def ones(self, count: int) -> Any:
        raise NotImplementedError

    def stream(self) -> Any:
        raise NotImplementedError

    def setUp(self) -> None:
        self.script = accsh.compile(SOURCE, device="gpu")

    def test_a_kernel_changes_the_array_in_place(self) -> None:
        x, y = self.ones(COUNT), self.ones(COUNT)
        self.script.saxpy(2, x, y, COUNT)
        self.assertEqual((float(y.min()), float(y.max())), (3, 3))

    def test_it_follows_the_work_of_the_current_stream(self) -> None:
        self.script.total(self.ones(COUNT), COUNT)
        with self.stream():
            x = self.ones(COUNT)
            for _ in range(200):
                x += 1
            self.assertEqual(self.script.total(x, COUNT), 201 * COUNT)

    def test_a_slice_has_its_own_bounds(self) -> None:
        x = self.ones(64)
        self.assertEqual(self.script.total(x[8:24], 16), 16)
        self.assertRaisesRegex(accsh.Error, r"\[bounds\]", self.script.total, x[8:24], 17)
        self.assertRaisesRegex(accsh.ArgumentError, "strided", self.script.total, x[::2], 32)
        self.assertEqual(float(x.sum()), 64)


@unittest.skipUnless(importlib.util.find_spec("cupy"), "needs CuPy")
class Cupy(Arrays):
    def ones(self, count: int) -> Any:
        return importlib.import_module("cupy").ones(count, "float32")

    def stream(self) -> Any:
        return importlib.import_module("cupy").cuda.Stream(non_blocking=True)


@unittest.skipUnless(importlib.util.find_spec("torch"), "needs PyTorch")
class Torch(Arrays):
    def ones(self, count: int) -> Any:
        return importlib.import_module("torch").ones(count, device="cuda")

    def stream(self) -> Any:
        cuda = importlib.import_module("torch").cuda
        return cuda.stream(cuda.Stream())


del Arrays  # Only its subclasses run.

if __name__ == "__main__":
    unittest.main()
