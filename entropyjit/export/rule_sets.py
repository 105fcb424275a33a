"""Show a rule set as text."""

import numpy as np

from entropyjit.data.spelling import show_value
from entropyjit.export.outline import ratio
from entropyjit.export.phrases import show_rate, show_rows
from entropyjit.export.rule_measures import rule_set_measures
from entropyjit.model.rule_set import RuleModel
from entropyjit.model.wording import Wording

OTHERWISE = "otherwise"


def rule_texts(model: RuleModel) -> list[str]:
    return [*map(Wording().show_all, model.conditions[:-1]), OTHERWISE]


def _picked_out(model: RuleModel, index: int) -> str:
    """Name the class that a rule says most about, which explains a rule whose own lift is low."""
    rates, shares = (
        own / own.sum() for own in (model.rules.class_weights[index], model.class_weights)
    )
    lifts = ratio(rates, shares)
    label = int((rates * np.log(lifts.clip(1))).argmax())
    name = show_value(model.classes[label])
    return f"; picks out {name}: {show_rate(rates[label])}, lift {lifts[label]:.2f}"


def rule_set_text(model: RuleModel, event: int | None) -> str:
    measures, classes = rule_set_measures(model, None), list(map(show_value, model.classes))
    lines = ["The first rule that a row matches decides.\n"]
    for index, (text, label) in enumerate(zip(rule_texts(model), model.rules.label, strict=True)):
        figures = {name: values[index] for name, values in measures.items()}
        start = f"Rule {index + 1}: if {text}" if index < model.rules.n_rules else "Otherwise"
        rows = show_rows(figures["rows"], figures.get("weight"))
        rates = ", ".join(f"{n} {show_rate(figures[n])}" for n in ("support", "confidence"))
        remark = f"{rows}; {rates}, lift {figures['lift']:.2f}"
        if figures["rows"] and round(figures["lift"], 2) < 1:
            remark += _picked_out(model, index)
        lines.append(f"{start}\n    then {classes[label]} ({remark})")
        if event is not None:
            lines.append(
                f"  [{classes[event]}: {show_rate(model.rules.probabilities[index, event])}]"
            )
        lines.append("\n")
    return "".join(lines)
