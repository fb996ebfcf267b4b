"""The .npy files of accsh against NumPy's own. The interpreter must be one that has NumPy."""

import io
import subprocess
import unittest
from typing import Any

import numpy

from command import ACCSH, FAULT, ROOT, CommandTest

TYPES = {"b1": "bool", "i1": "signed char", "u1": "unsigned char", "i2": "short", "u2": "unsigned short", "i4": "int",
         "u4": "unsigned", "i8": "long", "u8": "size_t", "f4": "float", "f8": "double", "f16": "long double",
         "c8": "float _Complex", "c16": "double _Complex", "c32": "long double _Complex"}


def edge_values(code: str) -> Any:
    """24 values, with the least and the greatest of the type."""
    values = numpy.arange(24).astype(code)
    if code[0] in "iu":
        values[:2] = numpy.iinfo(code).min, numpy.iinfo(code).max
    elif code[0] in "fc":
        limits: Any = numpy.finfo(code)
        values /= 7
        values[:6] = limits.min, limits.max, limits.tiny / 8, numpy.inf, numpy.nan, -0.0
        if code[0] == "c":
            values.imag = values.real[::-1]
    return values


def file_with(header: str, data: bytes = b"") -> bytes:
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


class Npy(CommandTest):
    def run_code(self, code: str, status: int = 0) -> str:
        result = self.accsh("--device", "interp", self.write("a.acc", code), status=status)
        return result.stdout + result.stderr

    def copy_all(self, cases: list[tuple[Any, str]], version: tuple[int, int] | None = None) -> list[Any]:
        """Has a script load each array as the type of a code, and save it again."""
        code = ""
        for index, (array, wanted) in enumerate(cases):
            with open(self.folder / f"{index}.npy", "wb") as file:
                npy_format: Any = numpy.lib.format
                npy_format.write_array(file, array, version)
            names = [f"n[{axis}]" for axis in range(array.ndim)]
            code += f"""{{ {TYPES[wanted]} *p; long n[4];
                           accsh_load_npy("{index}.npy", &p{"".join(", &" + name for name in names)});
                           accsh_save_npy("{index}.out", {", ".join(["p", *names]) if names else "*p"});
                           free(p); }}\n"""
        self.run_code(code)
        return [numpy.load(self.folder / f"{index}.out") for index in range(len(cases))]

    def check_copies(self, cases: list[tuple[Any, str]], version: tuple[int, int] | None = None) -> None:
        for (array, wanted), copy in zip(cases, self.copy_all(cases, version)):
            with self.subTest(f"{array.dtype.str} {array.shape} as {wanted}"):
                self.assertEqual((copy.dtype, copy.shape), (numpy.dtype(wanted), array.shape))
                numpy.testing.assert_array_equal(copy.real, array.astype(wanted).real)
                numpy.testing.assert_array_equal(copy.imag, array.astype(wanted).imag)

    def test_every_type_in_every_order(self) -> None:
        self.check_copies([(edge_values(code).astype(ends + code).reshape(2, 3, 4).copy(order), code)
                           for code in TYPES for ends in "<>" for order in "CF"])

    def test_later_versions(self) -> None:
        for version in (2, 0), (3, 0):
            self.check_copies([(edge_values("f8"), "f8")], version)

    def test_no_axes_and_no_elements(self) -> None:
        self.check_copies([(edge_values(code)[7:8].reshape(()), code) for code in TYPES] +
                          [(numpy.zeros(shape), "f4") for shape in [(0,), (3, 0), (0, 2, 5)]])

    def test_every_type_converts_to_every_other(self) -> None:
        self.check_copies([(numpy.array([0, 1], given), wanted)
                           for given in TYPES if given[0] != "c" for wanted in TYPES] +
                          [(numpy.array([0.1, 1e-60, numpy.nan]), "f4"), (edge_values("c8"), "c16")])

    def test_every_half(self) -> None:
        self.check_copies([(numpy.arange(1 << 16, dtype="u2").view("f2"), "f4")])

    def test_fortran_order_over_many_pieces(self) -> None:
        shapes = [(301, 503), (140001, 2), (3, 50001), (7, 11, 13, 151)]
        self.check_copies([(numpy.asfortranarray(numpy.arange(numpy.prod(shape), dtype="c16").reshape(shape)), "c16")
                           for shape in shapes])

    def test_a_saved_file_has_the_bytes_of_numpys(self) -> None:
        self.run_code('int a[2][3] = {1, 2, 3, 4, 5, 6}; accsh_save_npy("a.npy", a);')
        theirs = io.BytesIO()
        numpy.save(theirs, numpy.arange(1, 7, dtype="i4").reshape(2, 3))
        self.assertEqual((self.folder / "a.npy").read_bytes(), theirs.getvalue())

    def test_every_value_comes_back_from_csv(self) -> None:
        code = ""
        styles = ["", ', "separator=;"', ', "decimal=,"', ', "separator=blank"', ', "separator=,", "decimal=,"']
        for name, spelling in TYPES.items():
            numpy.save(self.folder / name, edge_values(name).reshape(8, 3))
            for index, style in enumerate(styles):
                code += f"""{{ {spelling} a[8][3], b[8][3];
                               accsh_load_npy("{name}.npy", a); accsh_save_csv("a.csv", a{style});
                               accsh_load_csv("a.csv", b); accsh_save_npy("{name}.{index}", b); }}\n"""
        self.run_code(code)
        for name in TYPES:
            for index in range(len(styles)):
                copy = numpy.load(self.folder / f"{name}.{index}")
                self.assertEqual(repr(list(copy.flat)), repr(list(edge_values(name))))

    def test_a_value_that_cannot_be_held(self) -> None:
        for value, wanted in [(2.5, "i4"), (numpy.nan, "i8"), (-1, "u8"), (128, "i1"), (2, "b1"), (1e39, "f4"),
                              (2**24 + 1, "f4"), (2**53 + 1, "f8"), (2.0**63, "i8"), (2.0**64, "u8"), (1j, "f8")]:
            numpy.save(self.folder / "a.npy", numpy.array([[0, 0], [value, 0]], order="F"))
            self.assertRegex(self.run_code(f'{TYPES[wanted]} *p; accsh_load_npy("a.npy", &p);', FAULT),
                             r"^a.acc:1:\d+: error: cannot load 'a.npy': element \[1\]\[0\] is .* cannot hold")

    def test_files_that_are_refused(self) -> None:
        def header(descr: str = "'<f8'", shape: str = "(2,)") -> str:
            return f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"

        for content, cause in [
            (b"", "is empty"), (b"1,2,3\n", "no .npy file"), (b"PK\3\4..", ".npz"), (b"\x93NUMPY\x04\x00", "version 4"),
            (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "claims"), (file_with(header())[:20], "within its header"),
            (file_with(header(), bytes(15)), "needs 16 bytes, but only 15"), (file_with("{}"), "'descr'"),
            (file_with(header(shape="(1000000000000,)")), "cut short"), (file_with(header(shape="(-1,)")), "an extent"),
            (file_with(header(shape=str((2**32, 2**32)))), "no array has"),
            (file_with(header(shape=str((1,) * 65))), "axes"),
            (file_with(header("'|O'")), "no number"), (file_with(header("'<U8'")), "no number"),
            (file_with(header("'<M8[s]'")), "no number"), (file_with(header("[('x', '<f8')]")), "records"),
        ]:
            (self.folder / "a.npy").write_bytes(content)
            self.assertIn(cause, self.run_code('double *p; accsh_load_npy("a.npy", &p);', FAULT))

    def test_pipes(self) -> None:
        sent = io.BytesIO()
        numpy.save(sent, numpy.arange(100000.0))
        command = [str(ACCSH), "-e", 'double *p; accsh_load_npy("/dev/stdin", &p); accsh_save_npy("/dev/stdout", p);']
        self.assertEqual(subprocess.run(command, input=sent.getvalue(), capture_output=True).stdout, sent.getvalue())
        self.assertIn(b"cut short", subprocess.run(command, input=sent.getvalue()[:-1], capture_output=True).stderr)

    def test_the_heat_sample_agrees_with_numpy(self) -> None:
        plate = numpy.random.default_rng(1).integers(0, 100, (12, 17)).astype(float)
        numpy.save(self.folder / "start.npy", numpy.asfortranarray(plate, ">i2"))
        self.accsh("--check", "-DSWEEPS=10", ROOT / "samples" / "heat.acc", "start.npy", "a.png", "end.npy")
        for _ in range(10):
            around = plate[:-2, 1:-1] + plate[2:, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]
            plate[1:-1, 1:-1] += 0.05 * (around - 4 * plate[1:-1, 1:-1])
        numpy.testing.assert_allclose(numpy.load(self.folder / "end.npy"), plate, rtol=1e-13)


if __name__ == "__main__":
    unittest.main()
