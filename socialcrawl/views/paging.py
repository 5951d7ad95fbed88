"""Finds the pages of a tree that must be made."""

from collections.abc import Callable, Iterator, Sequence

from socialcrawl.views.tree import Tree


def stale_nodes(tree: Tree, main_cuts: Sequence[int], has_page: Callable[[str], bool]) -> Iterator[str]:
    """Below the root, each after its children. A leaf's neighbours come too, since they link to it."""
    done: set[str] = set()

    def all_below(node: str) -> Iterator[str]:
        for child in () if tree.is_leaf(node) else tree.children(node):
            yield from all_below(child)
            if len(child) in main_cuts or tree.is_leaf(child):
                done.add(child)
                yield child

    def below(node: str, is_stale: bool, is_whole: bool = False) -> Iterator[str]:
        stale = tree.stale_children(node) if is_stale else set()
        # A small one may just have been joined or split, and that changes the neighbours of all the pages below it.
        if is_stale and (is_whole or ((not node or has_page(node)) and tree.is_small(node))):
            stale, is_whole = stale | set(tree.children(node)), True
        shown = set() if tree.is_leaf(node) else set(tree.children(node))
        for child in sorted(stale | shown):
            is_there = has_page(child)
            # One that is no longer linked to keeps its address, which may have been cited.
            if (child in stale and is_there) or (child in shown and not is_there):
                # A main one gets its page along with the first one below it.
                is_new = not is_there and len(child) in main_cuts
                yield from all_below(child) if is_new else below(child, child in stale, is_whole)
                if is_there or len(child) in main_cuts or tree.is_leaf(child):
                    done.add(child)
                    yield child
            elif child in stale and child not in shown and len(child) not in main_cuts:
                yield from below(child, True, is_whole)

    yield from below("", True)
    leaves = (node for node in done if tree.is_leaf(node))
    for other in sorted({other for node in leaves for other in (tree.before(node), tree.after(node)) if other} - done):
        yield from below(other, True)
        yield other


def linked_children(tree: Tree, node: str, main_cuts: Sequence[int]) -> Iterator[str]:
    """Those that its page links to. A node between the main ones gives way to its own children."""
    for child in tree.children(node):
        if len(child) in main_cuts or tree.is_leaf(child):
            yield child
        else:
            yield from linked_children(tree, child, main_cuts)
