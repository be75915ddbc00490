"""`qa report`: which report some paths call for, where it goes, and the report on a sweep."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from qa_lightning.cache import digest_of
from qa_lightning.errors import QAError
from qa_lightning.reporting import plots
from qa_lightning.reporting.ablation import Ablation
from qa_lightning.reporting.ablation_tables import ONE_SEED_NOTE, AblationTables
from qa_lightning.reporting.pages import Report, subject_of
from qa_lightning.reporting.question_sets import curve_names, lacks_its_questions
from qa_lightning.reporting.run_list import find_runs
from qa_lightning.reporting.run_report import run_report
from qa_lightning.reporting.systems import is_predictions, load_systems
from qa_lightning.reporting.tables import in_markdown
from qa_lightning.reporting.trials import read_ablation
from qa_lightning.storage.run_folder import RunFolder


def subject(data: Sequence[Path]) -> str:
    """What a page records of its `--data`. It is empty for a report on the runs' own questions."""
    return digest_of(sorted(str(file.resolve()) for file in data))[:16] if data else ""


def default_page(paths: Sequence[Path], data: Sequence[Path]) -> Path:
    """The first name that no report on other files has taken.

    In a run's or a sweep's folder, `report.html` is kept for its own questions.
    """
    inside = len(paths) == 1 and paths[0].is_dir()
    stem = "-".join(["report", *(file.stem for file in data)])[:60]
    names = itertools.chain(
        [stem] if inside else ["report", stem], (f"{stem}-{n}" for n in itertools.count(2))
    )
    pages = ((paths[0] if inside else Path()) / f"{name}.html" for name in names)
    return next(page for page in pages if subject_of(page) in (None, subject(data)))


def build_report(
    paths: Sequence[Path],
    data: Sequence[Path],
    columns: str | None,
    unanswerable: str | None,
    baseline: str | None,
    plugins: Sequence[Path],
) -> Report:
    """`plugins` are for the commands that the page shows."""
    folders = [RunFolder(path) for path in paths]
    inside = {each.path: [] if each.holds_run else find_runs(each.path) for each in folders}
    asks_for_a_table = len(paths) > 2 or len(data) > 1 or baseline or any(inside.values())
    has_only_scores = (
        not data
        and all(each.finished for each in folders)
        and any(lacks_its_questions(each.config()) for each in folders)
    )
    if not (asks_for_a_table or has_only_scores):
        systems, rule = load_systems(paths, data[0] if data else None, columns, unanswerable)
        return run_report(systems, rule, plugins)
    models = []
    for path in paths:
        if is_predictions(path):
            raise QAError(
                f"{path}: a table is made of runs and models, not predictions, and --baseline, "
                "several --data or more than two paths ask for a table"
            )
        models += [run.path for run in inside[path]] or [path]
    ablation = read_ablation(models, data, columns, unanswerable, baseline)
    return sweep_report(", ".join(map(str, paths)), ablation)


def sweep_report(title: str, ablation: Ablation) -> Report:
    """The ablation table, the scores by setting and the training curves."""
    tables, settings = AblationTables(ablation), ablation.settings
    table, verdicts = tables.full(), tables.verdicts()
    notes = [ONE_SEED_NOTE, *ablation.notes] if tables.lacks_seeds else ablation.notes
    scores = {
        f"F1 on {ablation.short_name(name)}": [each.f1(name) for each in settings]
        for name in ablation.sets
    }
    costs = {"parameters": [each.recorded("parameters") for each in settings]}
    if ablation.times_are_comparable:
        costs["seconds of training"] = [each.recorded("train_seconds") for each in settings]
    costs = {name: seeds for name, seeds in costs.items() if any(map(len, seeds))}
    drawings: dict[str, Callable[..., Figure]] = {
        "scores": partial(plots.by_setting, [each.label for each in settings], scores, costs)
    }
    if runs := [(t.config, t.log) for each in settings for t in each.trials if t.log]:
        logs = [(each.label, [trial.log for trial in each.trials]) for each in settings]
        drawings["curves"] = partial(plots.training_curves, logs, questions=curve_names(runs))
    values = {
        "title": title,
        "table": tables.for_a_page(),
        "against": tables.against,
        "verdicts": verdicts,
        "notes": notes,
        "questions": tables.questions,
        "vectors": sorted({each.trials[0].config.embedding.name for each in settings}),
        "other_keys": ablation.other_keys,
    }
    files = {
        "table.md": f"{table.markdown()}\n{in_markdown('. '.join(tables.questions))}.\n",
        "table.tex": tables.latex(),
        "table.csv": table.csv(),
        "seeds.csv": tables.seeds().csv(numbers=True),
    }
    text = "\n".join([*tables.questions, table.plain(), *verdicts, *notes])
    return Report(text, "sweep.html", values, files, drawings)
