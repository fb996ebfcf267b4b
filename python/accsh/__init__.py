"""C with OpenACC or OpenMP, run at once on a GPU or on all cores: accsh.compile(source).name(arguments)."""

import codecs
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NoReturn

from . import _native
from ._native import Function, Reference
from .errors import ArgumentError, Error

__all__ = ["ArgumentError", "Error", "Function", "Reference", "Script", "compile", "evaluate", "functions", "run"]


class Script:
    """Has each function of a script as an attribute. It has no methods, which would take names from those."""

    __slots__ = ("_accsh_engine", "__dict__")
    _accsh_engine: _native.Engine

    def __init__(self, engine: _native.Engine) -> None:
        object.__setattr__(self, "_accsh_engine", engine)

    def __getattr__(self, name: str) -> Function:
        raise AttributeError(f"the script has no function '{name}'; accsh.evaluate reads a variable")

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"'{name}' cannot be set from Python; accsh.run runs an assignment")


def _writer(stream: Literal["stdout", "stderr"]) -> Callable[[bytes], None]:
    """The stream is looked up each time, as notebooks and tests replace it. A letter may come in two parts."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    return lambda data: print(decoder.decode(data), end="", file=getattr(sys, stream))


def _words(given: Sequence[str | os.PathLike[str]]) -> list[str]:
    if isinstance(given, str):
        raise TypeError(f"give a list, as in [{given!r}]")
    return [os.fspath(word) for word in given]


def compile(source: str, *, name: str = "<python>", device: Literal["auto", "gpu", "cpu", "interp"] = "auto",
            threads: int = 0, check: bool = False, fast_math: bool = False, sandboxed: bool = False,
            defines: Mapping[str, str | int | float] | None = None,
            include_paths: Sequence[str | os.PathLike[str]] = (), libraries: Sequence[str | os.PathLike[str]] = (),
            library_paths: Sequence[str | os.PathLike[str]] = ()) -> Script:
    """Makes a script of its own, and runs `source` in it. Messages call the source `name`."""
    if device not in _native.Device.__members__:
        raise ValueError(f"the device is auto, gpu, cpu or interp, not {device!r}")
    options = _native.Options()
    options.device = _native.Device.__members__[device]
    options.threads = threads
    options.check = check
    options.fast_math = fast_math
    options.sandboxed = sandboxed
    options.defines = [f"{macro}={value}" for macro, value in (defines or {}).items()]
    options.include_paths = _words(include_paths)
    options.libraries = _words(libraries)
    options.library_paths = _words(library_paths)
    script = Script(_native.Engine(options, _writer("stdout"), _writer("stderr")))
    run(script, source, name=name)
    return script


def run(script: Script, source: str, *, name: str = "<python>") -> None:
    """Compiles more source, which may define names again, and runs its statements and its `main`."""
    try:
        status = script._accsh_engine.eval(source, name)
    finally:
        # A source that faults keeps what it has defined.
        current = {function.name: function for function in script._accsh_engine.functions()}
        vars(script).clear()
        vars(script).update(current)
    if status != 0:
        raise Error(f"'{name}' ended with the status {status}", "exit", name)


def evaluate(script: Script, expression: str) -> Any:
    """The value of an expression of C, such as a variable's name."""
    return script._accsh_engine.evaluate(expression)


def functions(script: Script) -> list[Function]:
    """In the order of their names."""
    return list(vars(script).values())


def load_ipython_extension(shell: Any) -> None:
    """IPython calls this for `%load_ext accsh`."""
    from .magic import CellMagic
    shell.register_magic_function(CellMagic(shell).acc, "cell")
