"""The report on a sweep: the ablation table and the training curves."""

from collections.abc import Sequence

from qa_lightning.reporting import plots
from qa_lightning.reporting.ablation import Ablation, seeds_table
from qa_lightning.reporting.pages import Report, render
from qa_lightning.storage.run_folder import RunFolder


def sweep_report(title: str, folders: Sequence[RunFolder], unanswerable: str | None) -> Report:
    ablation = Ablation(folders, unanswerable)
    table = ablation.table()
    notes = [f"Left out, as {why}: {path}" for path, why in ablation.left_out.items()]
    curves = plots.training_curves({each.label: each.runs for each in ablation.settings})
    page = render(
        "sweep.html",
        title=title,
        table=table,
        notes=notes,
        questions=ablation.questions,
        vectors=sorted({each.runs[0].config().embedding.name for each in ablation.settings}),
        curves=plots.embedded(curves),
    )
    seeds = seeds_table(
        [
            (run, each.values, scores)
            for each in ablation.settings
            for run, scores in zip(each.runs, each.scores, strict=True)
        ]
    )
    files = {"table.md": table.markdown(), "table.tex": table.latex(), "table.csv": table.csv()}
    files["seeds.csv"] = seeds.csv(numbers=True)
    return Report("\n".join([table.plain(), *notes]), page, files, {"curves": curves})
