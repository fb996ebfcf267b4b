"""Arrays that come through DLPack, on the emulated GPU. NumPy makes each capsule, and the tests relabel its device."""

import ctypes
import sys
import unittest
from typing import Any

import accsh
import numpy as np
from accsh import _native

CPU, CUDA, ROCM = 1, 2, 10
SOURCE = """void saxpy(float a, const float *x, float *y, int n) {
  #pragma acc parallel loop
  for (int i = 0; i < n; i++) y[i] += a * x[i];
}
float first(const float *x) { return *x; }"""


def on_emulator(count: int) -> Any:
    allocate = ctypes.CDLL(_native.__file__).allocate_on_emulator
    allocate.argtypes, allocate.restype = [ctypes.c_size_t], ctypes.c_uint64
    array = np.frombuffer(memoryview((ctypes.c_float * count).from_address(allocate(4 * count))), np.float32)
    array[:] = 1
    return array


class Tensor:
    """Has DLPack and nothing else, as an array of CuPy or PyTorch."""

    def __init__(self, array: Any, device: int = CUDA) -> None:
        self.array = array
        self.device = device
        self.stream: int | None = None

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device, 0

    def __dlpack__(self, stream: int | None = None) -> Any:
        self.stream = stream
        return self.array.__dlpack__()


class Dlpack(unittest.TestCase):
    def setUp(self) -> None:
        self.script = accsh.compile(SOURCE, device="gpu")

    def test_a_kernel_uses_device_memory_in_place(self) -> None:
        y = on_emulator(8)
        tensor = Tensor(y[2:6].reshape(2, 2))
        owners = sys.getrefcount(tensor.array)
        self.script.saxpy(2, Tensor(on_emulator(4)), tensor, 4)
        self.script.saxpy(1, np.arange(4, dtype=np.float32), tensor, 4)
        self.assertEqual(y.tolist(), [1, 1, 3, 4, 5, 6, 1, 1])
        self.assertEqual((tensor.stream, sys.getrefcount(tensor.array)), (1, owners))

    def test_it_has_bounds_and_the_host_cannot_read_it(self) -> None:
        x, y = Tensor(on_emulator(8)), Tensor(on_emulator(8)[:4])
        self.assertRaisesRegex(accsh.Error, r"\[bounds\]", self.script.saxpy, 1, x, y, 5)
        self.assertRaises(accsh.Error, self.script.first, x)

    def test_memory_of_the_host_passes_too(self) -> None:
        tensor = Tensor(np.full(1, 7, np.float32), CPU)
        self.assertEqual((self.script.first(tensor), tensor.stream), (7, None))

    def test_what_does_not_suit_is_refused(self) -> None:
        x = on_emulator(8)
        for tensor, reason in [(Tensor(x[::2]), "strided"), (Tensor(x.reshape(2, 4).T), "strided"),
                               (Tensor(x.view(np.int32)), "an array of 'int'"), (Tensor(x, ROCM), "not CUDA's"),
                               (Tensor(np.ones(4, np.float32)), "not all in the GPU's memory")]:
            self.assertRaisesRegex(accsh.Error, reason, self.script.first, tensor)
        self.assertRaisesRegex(accsh.Error, r"\[no-device\]", accsh.compile(SOURCE, device="cpu").first, Tensor(x))


if __name__ == "__main__":
    unittest.main()
