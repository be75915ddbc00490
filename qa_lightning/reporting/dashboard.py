"""A saved W&B workspace for an ablation."""

from collections.abc import Sequence
from typing import Any

from qa_lightning.errors import QAError, failing_as, missing_extra
from qa_lightning.reporting.wandb_panels import TABLES
from qa_lightning.training.wandb_setup import STEP, wandb_key

CURVES = {
    "Scores": ["dev/f1", "dev/exact_match", "train_sample/f1", "train_sample/exact_match"],
    "Training": [
        "train/loss",
        "dev/loss",
        "train/lr",
        "train/grad_norm",
        "train/examples_per_second",
    ],
}


def save_workspace(entity: str | None, project: str, keys: Sequence[str]) -> str:
    """Returns its URL. With no `entity`, it goes to the user's own."""
    import wandb

    with failing_as(f"W&B project {project}"):  # a refusal is not among W&B's public errors
        wandb.setup(wandb.Settings(silent=True))
        if not wandb.login(prompt=False, verify=False):
            raise QAError(
                "a W&B workspace needs an account: run `wandb login`, or give the sweep's folder "
                "to `qa dashboard` or `qa report`"
            )
        owner = entity or wandb.Api().default_entity or ""
        workspace = build_workspace(owner, project, f"qa-lightning: {', '.join(keys)}", keys)
        return str(workspace.save().url)


def build_workspace(entity: str, project: str, name: str, keys: Sequence[str]) -> Any:
    """Curves grouped by the ablated `keys`, parallel coordinates, and the runs' tables."""
    try:
        import wandb_workspaces.reports.v2 as wr
        import wandb_workspaces.workspaces as ws
    except ImportError as error:
        raise missing_extra("a saved workspace", "dashboard") from error

    keys = [wandb_key(key) for key in keys]
    panels: dict[str, list[Any]] = {
        section: [wr.LinePlot(title=m, x=STEP, y=[m]) for m in metrics]
        for section, metrics in CURVES.items()
    }
    axes: list[Any] = [*map(wr.Config, keys), wr.SummaryMetric("best/f1")]
    columns = [wr.ParallelCoordinatesPlotColumn(axis) for axis in axes]
    panels["Settings"] = [wr.ParallelCoordinatesPlot(columns=columns)]
    panels["Answers"] = [wr.WeavePanelSummaryTable(table_name=table) for table in TABLES]
    return ws.Workspace(
        entity=entity,
        project=project,
        name=name,
        sections=[ws.Section(name=n, panels=each, is_open=True) for n, each in panels.items()],
        runset_settings=ws.RunsetSettings(groupby=[ws.Config(key) for key in keys]),
    )
