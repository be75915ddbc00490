"""The report on a sweep: the ablation table, the scores by setting and the training curves."""

from functools import partial

from qa_lightning.reporting import plots
from qa_lightning.reporting.ablation import Ablation
from qa_lightning.reporting.ablation_tables import ONE_SEED_NOTE, AblationTables
from qa_lightning.reporting.pages import Report
from qa_lightning.scoring.metrics import describe_questions


def sweep_report(title: str, ablation: Ablation) -> Report:
    tables, settings = AblationTables(ablation), ablation.settings
    table = tables.full()
    notes = [ONE_SEED_NOTE, *ablation.notes] if tables.lacks_seeds else ablation.notes
    scores = {
        f"F1 on {ablation.short_name(name)}": [each.f1(name) for each in settings]
        for name in ablation.sets
    }
    costs = {"parameters": [each.recorded("parameters") for each in settings]}
    if ablation.times_are_comparable:
        costs["seconds of training"] = [each.recorded("train_seconds") for each in settings]
    runs = [(each.label, [trial.folder for trial in each.trials]) for each in settings]
    drawings = {
        "scores": partial(plots.by_setting, [each.label for each in settings], scores, costs),
        "curves": partial(plots.training_curves, runs),
    }
    figures = {name: draw() for name, draw in drawings.items()}
    values = {
        "title": title,
        "table": table,
        "against": tables.against,
        "notes": notes,
        "questions": {
            ablation.short_name(name): describe_questions(each.examples, ablation.unanswerable)
            for name, each in ablation.sets.items()
        },
        "vectors": sorted({each.trials[0].config.embedding.name for each in settings}),
        "other_keys": ablation.other_keys,
        "pictures": {
            name: (plots.embedded(figures[name]), plots.embedded(draw(narrow=True)))
            for name, draw in drawings.items()
        },
    }
    files = {"table.md": table.markdown(), "table.tex": tables.latex(), "table.csv": table.csv()}
    files["seeds.csv"] = tables.seeds().csv(numbers=True)
    return Report("\n".join([table.plain(), *notes]), "sweep.html", values, files, figures)
