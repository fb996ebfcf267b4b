from collections.abc import Callable, Mapping
from typing import Any, ClassVar

class Device:
    __members__: ClassVar[Mapping[str, Device]]

class Options:
    device: Device
    threads: int
    defines: list[str]
    include_paths: list[str]
    libraries: list[str]
    library_paths: list[str]
    check: bool
    fast_math: bool
    sandboxed: bool

class Reference: ...

class Function:
    @property
    def name(self) -> str: ...
    @property
    def prototype(self) -> str: ...
    @property
    def file(self) -> str: ...
    def __call__(self, *arguments: object) -> Any: ...

class Engine:
    def __init__(self, options: Options, write_output: Callable[[bytes], None],
                 write_error: Callable[[bytes], None], /) -> None: ...
    def eval(self, source: str, name: str, /) -> int: ...
    def evaluate(self, expression: str, /) -> Any: ...
    def functions(self) -> list[Function]: ...
