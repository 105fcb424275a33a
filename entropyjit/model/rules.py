"""The conditions that lead to each node, merged per column and put into words."""

from collections.abc import Iterable

from entropyjit.data.feature import Feature
from entropyjit.data.spelling import show_text, show_threshold, show_value
from entropyjit.model.conditions import Bound, Condition, bin_bounds, conditions_of
from entropyjit.model.tree import TreeModel

EVERY_ROW = "every row"


def _show_range(feature: Feature, above: Bound, at_most: Bound) -> str:
    name = show_text(feature.name)
    before, after, beyond = ("<=", "<", ">=") if feature.walls else ("<", "<=", ">")
    if at_most is None:
        return (
            f"{name} is not null"
            if above is None
            else f"{name} {beyond} {show_threshold(feature, above)}"
        )
    lower = "" if above is None else f"{show_threshold(feature, above)} {before} "
    return f"{lower}{name} {after} {show_threshold(feature, at_most)}"


class Rulebook:
    """Works out only what it is asked for, and nothing twice."""

    def __init__(self, model: TreeModel) -> None:
        self.model = model
        self._branches: dict[int, Condition] = {}
        self._rules: dict[int, dict[str, Condition]] = {0: {}}
        self._tests: dict[Condition, str] = {}
        self._values: dict[tuple[str, int], str] = {}

    def _conditions_of(self, node: int) -> list[Condition]:
        return conditions_of(self.model, node)

    def branch(self, node: int) -> Condition:
        """What its parent asks of the rows that go to a node."""
        if node not in self._branches:
            parent = int(self.model.tree.parent[node])
            first = int(self.model.tree.first_child[parent])
            self._branches.update(enumerate(self._conditions_of(parent), first))
        return self._branches[node]

    def rule(self, node: int) -> Iterable[Condition]:
        """One condition for each column on the way to a node, in the order of their first tests."""
        path = []
        while node not in self._rules:
            path.append(node)
            node = int(self.model.tree.parent[node])
        rule = self._rules[node]
        for child in reversed(path):
            later = self.branch(child)
            earlier = rule.get(later.feature.name)
            merged = later if earlier is None else earlier.narrowed(later)
            rule = self._rules[child] = rule | {later.feature.name: merged}
        return rule.values()

    def _show_category(self, feature: Feature, code: int) -> str:
        assert feature.categories is not None
        if (feature.name, code) not in self._values:
            self._values[feature.name, code] = show_value(feature.categories[code])
        return self._values[feature.name, code]

    def _show_test(self, condition: Condition, most_values: int | None = None) -> str:
        feature, codes = condition.feature, condition.codes
        if codes is None:
            return _show_range(feature, condition.above, condition.at_most)
        if feature.categories is None:
            return " or ".join(_show_range(feature, *bin_bounds(feature, code)) for code in codes)
        values = [self._show_category(feature, code) for code in codes[:most_values]]
        if len(values) < len(codes):
            values.append(f"and {len(codes) - len(values):,} more")
        name = show_text(feature.name)
        return f"{name} = {values[0]}" if len(values) == 1 else f"{name} in {{{', '.join(values)}}}"

    def show(
        self, condition: Condition, any_nulls: bool = False, most_values: int | None = None
    ) -> str:
        """Nulls are mentioned where training met them, or with `any_nulls` wherever they pass."""
        if condition.codes == ():
            return f"{show_text(condition.feature.name)} is null"
        if most_values is not None:
            test = self._show_test(condition, most_values)
        elif (test := self._tests.get(condition, "")) == "":
            test = self._tests[condition] = self._show_test(condition)
        takes_nulls = condition.null_share > 0 and (any_nulls or condition.nulls_seen)
        return f"{test} or null" if takes_nulls else test

    def show_clause(self, condition: Condition, any_nulls: bool = False) -> str:
        """To stand beside others."""
        text = self.show(condition, any_nulls)
        is_choice = text.endswith(" or null") or (
            condition.feature.categories is None and len(condition.codes or ()) > 1
        )
        return f"({text})" if is_choice else text

    def show_branch(self, node: int, most_values: int | None = None) -> str:
        return self.show(self.branch(node), most_values=most_values) if node else EVERY_ROW

    def show_rule(self, node: int, any_nulls: bool = False) -> str:
        return " and ".join(self.show_clause(c, any_nulls) for c in self.rule(node)) or EVERY_ROW
