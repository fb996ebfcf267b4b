"""Shrinks a program by dropping its optional parts for as long as it still fails."""

from collections.abc import Callable

from . import tree


def reduce(root: tree.Node, still_fails: Callable[[str], bool]) -> str:
    dropped: set[tree.Node] = set()
    smallest = tree.render(root)
    tried = {smallest}

    def sweep(nodes: list[tree.Node]) -> bool:
        nonlocal smallest
        before = smallest
        for node in nodes:
            text = tree.render(root, dropped | {node})
            if text not in tried:
                tried.add(text)
                if still_fails(text):
                    dropped.add(node)
                    smallest = text
        return smallest != before

    # Each try costs a run, so expressions wait until few statements are left.
    nodes = list(tree.optional_nodes(root))
    while sweep([node for node in nodes if not node.instead]) or sweep([node for node in nodes if node.instead]):
        pass
    return smallest
