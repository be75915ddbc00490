"""The report on a sweep: the ablation table and the training curves."""

from collections.abc import Sequence

from qa_lightning.reporting import plots
from qa_lightning.reporting.ablation import Ablation
from qa_lightning.reporting.pages import render
from qa_lightning.training.run_folder import RunFolder


def sweep_report(title: str, folders: Sequence[RunFolder]) -> tuple[str, dict[str, str]]:
    """The text for the terminal, and each file's contents by its suffix."""
    ablation = Ablation(folders)
    table = ablation.table()
    notes = [f"Left out, as {why}: {path}" for path, why in ablation.left_out.items()]
    page = render(
        "sweep.html",
        title=title,
        table=table,
        notes=notes,
        questions=ablation.settings[0].scores.shape[1],
        vectors=sorted({each.runs[0].config().embedding.name for each in ablation.settings}),
        curves=plots.training_curves({each.label: each.runs for each in ablation.settings}),
    )
    files = {".html": page, ".md": table.markdown(), ".tex": table.latex(), ".csv": table.csv()}
    return "\n".join([table.plain(), *notes]), files
