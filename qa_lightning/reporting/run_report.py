"""The report on one system's answers, or on where two systems differ."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from qa_lightning.reporting import plots
from qa_lightning.reporting.ablation import Trial
from qa_lightning.reporting.ablation_tables import HAS_ANSWER, NO_ANSWER, seeds_table
from qa_lightning.reporting.analysis import Analysis, Group
from qa_lightning.reporting.browser import browser_data
from qa_lightning.reporting.errors import RULES, occurrences
from qa_lightning.reporting.pages import Report
from qa_lightning.reporting.question_sets import curve_names
from qa_lightning.reporting.systems import System
from qa_lightning.reporting.tables import Table
from qa_lightning.scoring.comparison import compare
from qa_lightning.scoring.metrics import describe_questions
from qa_lightning.scoring.unanswerable import Unanswerable

COLOURS = ("#c2410c", "#6741d9")  # of A and B, in the plots and on the page


def run_report(
    systems: Sequence[System], unanswerable: Unanswerable, plugins: Sequence[Path]
) -> Report:
    analyses = [
        Analysis(system.questions.examples, system.predictions, unanswerable, system.spans)
        for system in systems
    ]
    tags = ["A ", "B "] if len(systems) > 1 else [""]
    tagged = list(zip(tags, systems, analyses, strict=True))
    questions = systems[0].questions
    headlines = [
        f"{tag}{system.name}: EM {each.exact_match:.2f}, F1 {each.f1:.2f}"
        + "".join(f", {name} {each.scores[x, 1].mean():.2f}" for name, x in _kinds(each).items())
        + _missing([each], ["it "])
        for tag, system, each in tagged
    ]
    headlines.append(f"On {questions.name}: {describe_questions(questions.examples, unanswerable)}")
    if len(analyses) > 1:
        headlines += _comparison(*analyses)
    notes = [
        note for _, system, each in tagged for note in (*system.notes, *_guesses(system, each))
    ]
    notes = list(dict.fromkeys(notes))

    tables = {
        "types": _breakdown("first word", [each.by_question_type() for each in analyses], tags),
        "lengths": _breakdown("answer words", [each.by_answer_length() for each in analyses], tags),
        "classes": _classes(analyses, tags),
    }
    thresholds = {tag: each.by_threshold(x.scores) for tag, x, each in tagged if x.scores}
    values = {
        "title": " against ".join(system.name for system in systems)
        + f" on {Path(questions.name).name}",
        "tags": [tag.strip() for tag in tags],
        "colours": COLOURS,
        "headlines": headlines,
        "notes": notes,
        "tables": tables,
        "thresholds": thresholds,
        "rules": RULES,
        "questions": Path(questions.name).name,
        "browser": browser_data(systems, analyses, plugins),
    }
    printed = [*tables.values(), *(thresholds.values() if len(systems) == 1 else [])]
    text = "\n\n".join(["\n".join([*headlines, *notes]), *(table.plain() for table in printed)])
    files = {"table.csv": _answers(analyses, tags).csv()}
    finished = [
        Trial(model.path, model.config, model.folder.result(), scores={questions.name: each.scores})
        for _, system, each in tagged
        if (model := system.model) and model.folder.finished
    ]
    if finished:
        table = seeds_table([(trial, {}) for trial in finished], {questions.name: ""})
        files["seeds.csv"] = table.csv(numbers=True)
    return Report(text, "run.html", values, files, _drawings(tagged))


def _kinds(analysis: Analysis) -> dict[str, np.ndarray]:
    """The questions with and without an answer, by their score's name, if there are both."""
    has_answer = np.array([bool(example.answers) for example in analysis.examples])
    if has_answer.all() or not has_answer.any():
        return {}
    return {HAS_ANSWER: has_answer, NO_ANSWER: ~has_answer}


def _drawings(tagged: list[tuple[str, System, Analysis]]) -> dict[str, Callable[..., Figure]]:
    """By the end of the figure's file name."""
    drawings: dict[str, Callable[..., Figure]] = {}
    runs, curves, colours = [], [], []
    for (tag, system, each), colour in zip(tagged, COLOURS, strict=False):
        prefix, title = tag.replace(" ", "."), tag.replace(" ", ": ") + Path(system.name).name
        for name, groups, label in (
            ("types", each.by_question_type(), "first word"),
            ("lengths", each.by_answer_length(), "words in the answer"),
        ):
            on = f"{title} on {Path(system.questions.name).name}"
            drawings[prefix + name] = partial(plots.breakdown, groups, label, on, colour)
        if system.model and system.model.folder.holds_run:
            log = system.model.folder.logged()
            runs.append((system.model.folder.config(), log))
            curves.append((title, [log]))
            colours.append(colour)
    if runs:
        drawings["curves"] = partial(plots.training_curves, curves, colours, curve_names(runs))
    return drawings


def _comparison(a: Analysis, b: Analysis) -> list[str]:
    def verdict(column: int, among: np.ndarray) -> str:
        difference = compare(b.scores[None, among, column], a.scores[None, among, column])
        return f"{difference}, {'beyond' if difference.beyond_chance else 'within'} chance"

    lines = []
    shared = np.array([None not in pair for pair in zip(a.predictions, b.predictions, strict=True)])
    for column, name in enumerate(("EM", "F1")):
        line = f"B − A in {name}: {verdict(column, np.ones_like(shared))}"
        line += _missing([a, b], ["A ", "B "])
        if shared.any() and not shared.all():
            line += f"; on the {shared.sum():,} that both answer, {verdict(column, shared)}"
        lines.append(line)
    lines += [f"B − A in {name}: {verdict(1, among)}" for name, among in _kinds(a).items()]
    lines.append(
        "These 95% intervals cover the choice of questions. With one model on each side, they "
        "cannot cover seeds."
    )
    right = Counter(zip(a.scores[:, 0] > 0, b.scores[:, 0] > 0, strict=True))
    lines.append(
        f"Exactly right: both {right[True, True]:,}, only A {right[True, False]:,}, "
        f"only B {right[False, True]:,}, neither {right[False, False]:,}"
    )
    return lines


def _missing(analyses: list[Analysis], subjects: list[str]) -> str:
    """A clause to stand beside a score, if any predictions are missing."""
    counts = [
        f"{subject}has no prediction for {count:,} of {len(each.examples):,} questions"
        for subject, each in zip(subjects, analyses, strict=True)
        if (count := each.predictions.count(None))
    ]
    return f", but {' and '.join(counts)}, which score 0" if counts else ""


def _guesses(system: System, analysis: Analysis) -> list[str]:
    answers = zip(analysis.examples, analysis.predictions, analysis.spans, strict=True)
    count = sum(len(occurrences(t, e.context)) > 1 for e, t, span in answers if t and not span)
    if not count:
        return []
    return [
        f"{system.name}: predictions that have no offsets and occur more than once, so that "
        f"their place is a guess, and their error class may be too: {count:,}"
    ]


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
