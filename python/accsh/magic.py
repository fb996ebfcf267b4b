"""`%%acc`, for IPython and Jupyter."""

import argparse
from typing import Any, NoReturn

from . import Error, Script, compile, functions, run


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}\n{self.format_usage()}".rstrip(), "usage")


class CellMagic:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.scripts: dict[tuple[str, bool], Script] = {}
        self.cells = 0
        self.parser = _Parser(usage="%%%%acc [--device DEVICE] [--check]", add_help=False)
        self.parser.add_argument("--device", choices=["auto", "gpu", "cpu", "interp"], default="auto")
        self.parser.add_argument("--check", action="store_true")

    def acc(self, line: str, cell: str) -> None:
        """Runs a cell of C, and gives its functions to Python: %%acc [--device DEVICE] [--check]

        Cells that have the same options are one script.
        """
        options = self.parser.parse_args(line.split())
        key = options.device, options.check
        if key not in self.scripts:
            self.scripts[key] = compile("", device=options.device, check=options.check)
        self.cells += 1
        name = f"<cell {self.cells}>"
        # The line of the magic counts, as it does in a notebook's margin.
        run(self.scripts[key], "\n" + cell, name=name)
        self.shell.push({function.name: function for function in functions(self.scripts[key]) if function.file == name})
