"""Show a rule set as text, and work out the figures of its rules."""

import numpy as np

from entropyjit.data.spelling import show_value
from entropyjit.export.outline import show_rate, show_rows
from entropyjit.kernels.arrays import Floats
from entropyjit.model.rule_set import RuleModel
from entropyjit.model.wording import Wording

OTHERWISE = "otherwise"


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros_like(part), where=whole > 0)


def rule_set_measures(model: RuleModel, event: int | None) -> dict[str, Floats]:
    """Compute each rule's figures, keyed by their column names in `export_rules`.

    They are of the rows that it decides, since its class comes from those.
    """
    rules, own = model.rules, (np.arange(model.rules.n_rules + 1), model.rules.label)
    matched = rules.matched_weights if rules.matched_rows is None else rules.matched_rows
    weights, rows, totals = rules.class_weights, rules.rows_by_class, model.class_weights
    confidence = _ratio(weights[own], weights.sum(axis=1))
    measures = {"rows": rows.sum(axis=1)}
    measures |= {} if rules.class_rows is None else {"weight": weights.sum(axis=1)}
    measures |= {
        "support": weights.sum(axis=1) / totals.sum(),
        "confidence": confidence,
        "lift": _ratio(confidence, totals[rules.label] / totals.sum()),
        "decided_rows": rules.rows,
        "matched_rows": np.append(matched[:-1].sum(axis=1), rules.rows[-1]),
    }
    if event is not None:
        name, rates = model.classes[event].as_py(), _ratio(rows[:, event], measures["rows"])
        measures[f"rate_{name}"] = rates
        measures[f"lift_{name}"] = _ratio(
            rates, np.array(model.class_rows[event] / model.class_rows.sum())
        )
        measures[f"proba_{name}"] = rules.probabilities[:, event]
    return measures


def rule_texts(model: RuleModel) -> list[str]:
    return [*map(Wording().show_all, model.conditions[:-1]), OTHERWISE]


def _picked_out(model: RuleModel, index: int) -> str:
    """Name the class that a rule says most about, which explains a rule whose own lift is low."""
    rates, shares = (
        own / own.sum() for own in (model.rules.class_weights[index], model.class_weights)
    )
    lifts = _ratio(rates, shares)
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
