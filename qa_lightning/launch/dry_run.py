"""`--dry-run`: a sweep's trials, and what they will cost, from a few timed steps of each."""

from collections.abc import Sequence

from tqdm import tqdm

from qa_lightning.config import flatten, is_among
from qa_lightning.errors import QAError, one_line
from qa_lightning.launch.dispatch import jobs_at_once
from qa_lightning.launch.planning import Planner, Trial
from qa_lightning.launch.ranks import threads_for_each
from qa_lightning.launch.summary import say
from qa_lightning.training.cost import STEPS, Cost, estimate_cost

COST_NOTHING = ("seed", "dropout", "optimizer.lr", "run_dir", "resume", "plugin_hashes")


def preview(planner: Planner, planned: Sequence[Trial], to_draw: Sequence[Trial] = ()) -> None:
    """`to_draw` stand in for the trials that a search has yet to draw."""
    launcher = planner.config.hydra.launcher
    at_once = jobs_at_once(launcher)
    threads = threads_for_each(at_once) if planner.trains_here and at_once > 1 else None
    costs: dict[str, Cost] = {}
    seconds: list[float] = []
    disk = 0

    def estimate(trial: Trial) -> str:
        nonlocal disk
        assert trial.job
        values = flatten(trial.job.config.plain())
        key = repr([each for each in values.items() if not is_among(each[0], COST_NOTHING)])
        try:
            cost = costs[key] = costs.get(key) or estimate_cost(trial.job.config, threads)
        except (QAError, OSError) as error:
            if not planner.trains_here:  # the cluster may have what this machine lacks
                return f"not timed: {one_line(error)}"
            trial.state, trial.error = "failed", one_line(error)
            return ""
        done = max((int(row["step"]) for row in trial.folder.logged()), default=0)
        seconds.append(cost.seconds * max(0, 1 - done / cost.steps))
        disk += 0 if trial.folder.last.exists() else cost.bytes
        return tqdm.format_interval(seconds[-1])

    width = max((len(trial.folder.path.name) for trial in planned), default=0)
    for trial in planned:
        cost = estimate(trial) if trial.is_due else ""
        say(f"{trial.folder.path.name:{width}}  {trial.state:9}  {cost}".rstrip())
    if to_draw:
        say(f"{len(to_draw)} more will be drawn, of up to {max(map(estimate, to_draw))} each.")
    due = sum(trial.is_due for trial in [*planned, *to_draw])
    line = f"{due} of {len(planned) + len(to_draw)} trials would train, in {planner.sweep}"
    if seconds:
        total = tqdm.format_interval(max(sum(seconds) / at_once, *seconds))
        line += f": about {total}, running {at_once} at a time, and {tqdm.format_sizeof(disk, 'B')}"
        line += f" of checkpoints, going by up to {STEPS} steps of each setting on this machine"
    say(f"{line}.")
    planner.name_failures([*planned, *to_draw])
    if any(trial.error for trial in [*planned, *to_draw]):
        raise QAError(f"{planner.sweep}: the trials named above would fail")
