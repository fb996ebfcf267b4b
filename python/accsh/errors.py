"""What accsh raises."""


class Error(Exception):
    """A script was refused or stopped. The text is the whole report; the rest is of its first error."""

    def __init__(self, report: str, kind: str = "", file: str = "", line: int = 0, column: int = 0) -> None:
        super().__init__(report)
        self.kind = kind
        self.file = file
        self.line = line
        self.column = column


class ArgumentError(Error, TypeError):
    """The arguments of a call do not suit the function. Nothing has run."""
