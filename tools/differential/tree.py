"""The text of a program as a tree of parts that can be left out.

The parts are marked inside ordinary strings by control characters, so that the generator can compose them with
f-strings. `parse` turns the marks into a tree.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

OPTIONAL, OPTIONAL_TEXT, OPTIONAL_END = "\1", "\2", "\3"
IF_USED, IF_USED_TEXT, IF_USED_END = "\4", "\5", "\6"
MARK = re.compile(f"({OPTIONAL}.*?{OPTIONAL_TEXT}|{IF_USED}.*?{IF_USED_TEXT}|{OPTIONAL_END}|{IF_USED_END})")


@dataclass(eq=False)
class Node:
    parts: list["str | Node"] = field(default_factory=list)
    instead: str | None = None  # What the reducer may put in its place.
    needs: str | None = None  # The name without whose use it is left out.


def optional(text: str, instead: str = "") -> str:
    """Marks text that the program stays valid without."""
    return f"{OPTIONAL}{instead}{OPTIONAL_TEXT}{text}{OPTIONAL_END}"


def if_used(name: str, text: str) -> str:
    """Marks text, such as a declaration or a clause, that is printed only if other printed text uses the name."""
    return f"{IF_USED}{name}{IF_USED_TEXT}{text}{IF_USED_END}"


def fixed(text: str) -> str:
    """The text with no optional part, for one whose copies have to stay equal."""
    return re.sub(f"{OPTIONAL}.*?{OPTIONAL_TEXT}|{OPTIONAL_END}", "", text)


def names_in(text: str) -> set[str]:
    return set(re.findall(r"\b[A-Za-z_]\w*", text))


def parse(text: str) -> Node:
    path = [Node()]
    for piece in filter(None, MARK.split(text)):
        if piece in (OPTIONAL_END, IF_USED_END):
            path.pop()
        elif piece[0] in (OPTIONAL, IF_USED):
            node = Node(instead=piece[1:-1]) if piece[0] == OPTIONAL else Node(needs=piece[1:-1])
            path[-1].parts.append(node)
            path.append(node)
        else:
            path[-1].parts.append(piece)
    return path[0]


def optional_nodes(node: Node) -> Iterator[Node]:
    """Outer ones come before those inside them, and later ones before the earlier ones that they may depend on."""
    for part in reversed(node.parts):
        if isinstance(part, Node):
            if part.instead is not None:
                yield part
            yield from optional_nodes(part)


def render(root: Node, dropped: Collection[Node] = ()) -> str:
    def text_of(part: str | Node) -> str:
        if isinstance(part, str):
            return part
        if part in dropped:
            return part.instead or ""
        return "".join(map(text_of, part.parts)) if part.needs is None or part.needs in used else ""

    used: set[str] = set()
    while not (names := names_in(text := text_of(root))) <= used:
        used |= names
    return indented(text)


def indented(text: str) -> str:
    lines, depth = [], 0
    for line in text.splitlines():
        depth -= line.startswith("}")
        lines.append("    " * depth + line + "\n")
        depth += line.endswith("{")
    return "".join(lines)
