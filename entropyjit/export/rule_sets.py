"""Show a rule set as text."""

from entropyjit.data.spelling import show_value
from entropyjit.export.phrases import show_rate, show_rows
from entropyjit.export.rule_measures import rule_set_measures
from entropyjit.model.rule_set import RuleModel
from entropyjit.model.wording import Wording

OTHERWISE = "otherwise"


def rule_texts(model: RuleModel) -> list[str]:
    return [*map(Wording().show_all, model.conditions[:-1]), OTHERWISE]


def rule_set_text(model: RuleModel, event: int | None) -> str:
    measures, classes = rule_set_measures(model, None), list(map(show_value, model.classes))
    lines = ["The first rule that a row matches decides.\n"]
    for index, (text, label) in enumerate(zip(rule_texts(model), model.rules.label, strict=True)):
        figures = {name: values[index] for name, values in measures.items()}
        start = f"Rule {index + 1}: if {text}" if index < model.rules.n_rules else "Otherwise"
        rows = show_rows(figures["rows"], figures.get("weight"))
        rates = ", ".join(f"{n} {show_rate(figures[n])}" for n in ("support", "confidence"))
        remark = f"{rows}; {rates}, lift {figures['lift']:.2f}"
        lines.append(f"{start}\n    then {classes[label]} ({remark})")
        if event is not None:
            lines.append(
                f"  [{classes[event]}: {show_rate(model.rules.probabilities[index, event])}]"
            )
        lines.append("\n")
    return "".join(lines)
