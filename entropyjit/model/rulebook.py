"""Collect the conditions that lead to each node of a tree, and merge them per column."""

from entropyjit.model.conditions import Condition, conditions_of, merged
from entropyjit.model.tree import TreeModel
from entropyjit.model.wording import EVERY_ROW, Wording


class Rulebook(Wording):
    """Computes a tree's rules on demand, and caches them."""

    def __init__(self, model: TreeModel, event: int | None = None) -> None:
        super().__init__()
        self.model, self.event = model, event  # the class whose rate is shown, if any
        self._branches: dict[int, Condition] = {}
        self._rules: dict[int, list[Condition]] = {0: []}

    def _conditions_of(self, node: int) -> list[Condition]:
        return conditions_of(self.model, node)

    def branch(self, node: int) -> Condition:
        """Return the condition on the branch from a node's parent to the node."""
        if node not in self._branches:
            parent = int(self.model.tree.parent[node])
            first = int(self.model.tree.first_child[parent])
            self._branches.update(enumerate(self._conditions_of(parent), first))
        return self._branches[node]

    def rule(self, node: int) -> list[Condition]:
        """Return a merged condition per column tested above a node, in order of first test."""
        path = []
        while node not in self._rules:
            path.append(node)
            node = int(self.model.tree.parent[node])
        rule = self._rules[node]
        for child in reversed(path):
            rule = self._rules[child] = merged([*rule, self.branch(child)])
        return rule

    def show_branch(self, node: int, most_values: int | None = None) -> str:
        return self.show(self.branch(node), most_values) if node else EVERY_ROW

    def show_rule(self, node: int) -> str:
        return self.show_all(self.rule(node))
