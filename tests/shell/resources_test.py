"""What a run takes of the machine: memory, and cores."""

import os
import unittest

from command import ROOT, CommandTest


class Memory(CommandTest):
    def test_it_is_small_and_does_not_grow_with_launches(self) -> None:
        # The emulator is slow, but a leak of 128 bytes a launch would still show on it.
        for device, launches in [("cpu", 1_000_000), ("interp", 1_000_000), ("gpu", 20_000)]:
            with self.subTest(device):
                printed = self.accsh("--device", device, f"-DLAUNCHES={launches}", ROOT / "bench" / "memory.acc")
                early, late = map(float, printed.stdout.split()[1:])
                self.assertLess(late, 100)
                self.assertLess(late - early, 2)


class Cores(CommandTest):
    def test_the_pool_has_only_the_cores_of_the_affinity_mask(self) -> None:
        allowed = os.sched_getaffinity(0)
        self.addCleanup(os.sched_setaffinity, 0, allowed)
        os.sched_setaffinity(0, {min(allowed)})
        code = "puts(acc_get_property_string(0, acc_get_device_type(), acc_property_name));"
        self.assertEqual(self.accsh("--device", "cpu", "-e", code).stdout, "CPU (1 threads)\n")


if __name__ == "__main__":
    unittest.main()
