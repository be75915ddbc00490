"""The report on one system's answers, or on where two systems differ."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from qa_lightning.errors import QAError
from qa_lightning.inference.inspection import heat_maps
from qa_lightning.reporting import plots
from qa_lightning.reporting.ablation import seeds_table
from qa_lightning.reporting.analysis import Analysis, Group
from qa_lightning.reporting.errors import RULES, locate
from qa_lightning.reporting.pages import Report, render
from qa_lightning.reporting.systems import System
from qa_lightning.reporting.tables import Table
from qa_lightning.reporting.thresholds import threshold_table
from qa_lightning.scoring.comparison import compare
from qa_lightning.scoring.metrics import describe_questions
from qa_lightning.scoring.unanswerable import Unanswerable

HEAT_MAPS_A_CLASS = 12


def run_report(systems: Sequence[System], unanswerable: Unanswerable) -> Report:
    analyses = [Analysis(system.examples, system.predictions, unanswerable) for system in systems]
    first = analyses[0]
    if any(other.examples != first.examples for other in analyses[1:]):
        raise QAError(f"{systems[1].name}: was scored on other questions; name one set with --data")
    tags = ["A ", "B "] if len(systems) > 1 else [""]
    headlines = [
        f"{tag}{system.name}: EM {each.exact_match:.2f}, F1 {each.f1:.2f}"
        for tag, system, each in zip(tags, systems, analyses, strict=True)
    ]
    headlines.append(describe_questions(systems[0].examples, unanswerable))
    if len(analyses) > 1:
        headlines += _comparison(*analyses)

    types = [each.by_question_type() for each in analyses]
    lengths = [each.by_answer_length() for each in analyses]
    tables = {
        "types": _breakdown("first word", types, tags),
        "lengths": _breakdown("answer words", lengths, tags),
        "classes": _classes(analyses, tags),
    }
    thresholds = {
        tag: threshold_table(system.examples, system.predictions, system.scores, unanswerable)
        for tag, system in zip(tags, systems, strict=True)
        if system.scores
    }
    figures = {}
    for tag, by_type, by_length in zip(tags, types, lengths, strict=True):
        prefix = tag.replace(" ", ".")
        figures[f"{prefix}types"] = plots.breakdown(by_type, f"{tag}first word")
        figures[f"{prefix}lengths"] = plots.breakdown(by_length, f"{tag}words in the answer")
    images = [plots.embedded(figure) for figure in figures.values()]
    runs = {
        tag + each.name: [each.folder]
        for tag, each in zip(tags, systems, strict=True)
        if each.folder
    }
    if runs:
        figures["curves"] = plots.training_curves(runs)
    page = render(
        "run.html",
        title=" against ".join(system.name for system in systems),
        headlines=headlines,
        tables=tables,
        thresholds=thresholds,
        rules=RULES,
        figures=list(zip(images[::2], images[1::2], strict=True)),
        curves=plots.embedded(figures["curves"]) if runs else None,
        browser=_browser(systems[0], analyses),
    )
    printed = [*tables.values(), *(thresholds.values() if len(systems) == 1 else [])]
    text = "\n\n".join(["\n".join(headlines), *(table.plain() for table in printed)])
    files = {"table.csv": _answers(analyses, tags).csv()}
    finished: list[Any] = [
        (system.folder, {}, each.scores)
        for system, each in zip(systems, analyses, strict=True)
        if system.folder and system.folder.finished
    ]
    if finished:
        files["seeds.csv"] = seeds_table(finished).csv(numbers=True)
    return Report(text, page, files, figures)


def _comparison(a: Analysis, b: Analysis) -> list[str]:
    lines = []
    for column, name in enumerate(("EM", "F1")):
        difference = compare(b.scores[None, :, column], a.scores[None, :, column])
        verdict = "beyond chance" if difference.beyond_chance else "within chance"
        lines.append(f"B − A in {name}: {difference}, {verdict} (95%, paired over questions)")
    right = Counter(zip(a.scores[:, 0] > 0, b.scores[:, 0] > 0, strict=True))
    lines.append(
        f"Exactly right: both {right[True, True]:,}, only A {right[True, False]:,}, "
        f"only B {right[False, True]:,}, neither {right[False, False]:,}"
    )
    return lines


def _breakdown(label: str, systems: list[list[Group]], tags: list[str]) -> Table:
    rows = [
        [groups[0].name, f"{groups[0].questions:,}"]
        + [f"{score:.1f}" for group in groups for score in (group.exact_match, group.f1)]
        for groups in zip(*systems, strict=True)
    ]
    return Table([label, "questions", *(tag + s for tag in tags for s in ("EM", "F1"))], rows)


def _classes(analyses: list[Analysis], tags: list[str]) -> Table:
    counts, total = [each.class_counts() for each in analyses], len(analyses[0].examples)
    rows = [[name, *(f"{n[name]:,} ({n[name] / total:.1%})" for n in counts)] for name in counts[0]]
    return Table(["class", *(f"{tag}questions" for tag in tags)], rows)


def _answers(analyses: list[Analysis], tags: list[str]) -> Table:
    rows = [
        [example.id, example.question, " | ".join(dict.fromkeys(example.answers))]
        + [
            cell
            for each in analyses
            for cell in (each.predictions[i] or "", f"{each.scores[i, 1]:.1f}", each.classes[i])
        ]
        for i, example in enumerate(analyses[0].examples)
    ]
    judged = (tag + column for tag in tags for column in ("prediction", "F1", "class"))
    return Table(["id", "question", "gold", *judged], rows)


def _browser(system: System, analyses: list[Analysis]) -> dict[str, Any]:
    """The page's data. Questions with heat maps, a random few of each class, come first."""
    contexts: dict[str, int] = {}
    drawn: Counter[str] = Counter()
    items = []
    for i in np.random.default_rng(0).permutation(len(analyses[0].examples)):
        example, kind, maps = analyses[0].examples[i], analyses[0].classes[i], None
        if system.member and drawn[kind] < HEAT_MAPS_A_CLASS:
            maps = heat_maps(system.member, example)
            drawn[kind] += maps is not None
        answers = [
            {
                "text": each.predictions[i],
                "span": locate(example, each.predictions[i] or ""),
                "f1": round(float(each.scores[i, 1])),
                "kind": each.classes[i],
            }
            for each in analyses
        ]
        items.append(
            {
                "question": example.question,
                "context": contexts.setdefault(example.context, len(contexts)),
                "gold": list(dict.fromkeys(example.answers)),
                "span": example.span,
                "answers": answers,
                "maps": maps,
            }
        )
    return {"contexts": list(contexts), "items": sorted(items, key=lambda item: not item["maps"])}
