"""Every run that docs/results.md reports, in the order in which they are trained."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

from qa_lightning.config import Config, flatten
from qa_lightning.launch.api import with_config
from qa_lightning.launch.overrides import parsed
from qa_lightning.launch.runs import checked_config, trial_name
from qa_lightning.launch.sweep_file import SweepFile
from qa_lightning.reporting.published import published_rows

PUBLISHED = {row.preset: row for row in published_rows()}


@dataclass(frozen=True)
class Entry:
    preset: str
    variant: str = ""

    @property
    def path(self) -> Path:
        return Path(self.preset, self.variant)

    def at(self, epochs: float) -> "Entry":
        """Where its record of that epoch is kept, once it has been trained further."""
        return Entry(self.preset, Path(self.variant, f"epoch_{epochs:g}").as_posix())


@dataclass(frozen=True)
class Run(Entry):
    changes: tuple[str, ...] = ()  # to the preset
    epochs: int | None = None  # in place of the preset's
    # It is recorded after each epoch, so that little is lost with its machine. This suits only a
    # constant learning rate.
    epoch_by_epoch: bool = False
    kept_at: tuple[int, ...] = ()  # the earlier epochs whose records a claim needs

    @property
    def overrides(self) -> list[str]:
        if self.preset in ("default", "sweeps"):
            return list(self.changes)
        return [f"experiment={self.preset}", *self.changes]


@cache
def preset_config(run: Run) -> Config:
    return with_config(run.overrides, None, checked_config)


@dataclass(frozen=True)
class Rescored(Entry):
    """Trained checkpoints under another search, or as an ensemble."""

    members: tuple[Run, ...] = ()
    search: str = "global"


@dataclass(frozen=True)
class Sweep:
    """A file in `sweeps/` that ablates one key."""

    key: str
    seeds: dict[object, list[Run]]  # by the key's value

    @property
    def runs(self) -> list[Run]:
        """Every value gets its first seed before any gets its second."""
        return [run for seed in zip(*self.seeds.values(), strict=True) for run in seed]


def _sweeps(*names: str) -> dict[str, Sweep]:
    """The trials that `qa sweep NAME` trains. Those with equal settings are one run."""
    defaults, sweeps = flatten(preset_config(DEFAULT).plain()), {}
    runs: dict[frozenset[tuple[str, object]], Run] = {frozenset(): DEFAULT}  # by what they change
    for name in names:
        file = SweepFile.read(Path(name))
        (key,) = file.ablated_keys()
        grid = {
            each.key_or_group: list(each.sweep_iterator())
            for each in parsed(file.multirun_overrides([]))
            if each.key_or_group != "run_dir"
        }
        sweeps[name] = Sweep(key, {value: [] for value in grid[key]})
        for values in product(*grid.values()):
            trial = dict(zip(grid, values, strict=True))
            changes = tuple(f"{k}={v}" for k, v in trial.items())
            own = Run("sweeps", f"{name}/{trial_name(trial)}", changes)
            changed = frozenset((k, v) for k, v in trial.items() if v != defaults[k])
            sweeps[name].seeds[trial[key]].append(runs.setdefault(changed, own))
    return sweeps


def _row(preset: str, epochs: int) -> Run:
    """A published row."""
    return Run(preset, epochs=epochs, epoch_by_epoch=True)


def _seeds(run: Run, *seeds: int) -> list[Run]:
    return [replace(run, variant=f"seed_{n}", changes=(f"seed={n}",)) for n in seeds]


def _three_seeds(preset: str, name: str, epochs: int, *changes: str) -> list[Run]:
    return [Run(preset, f"{name}_seed_{n}", (*changes, f"seed={n}"), epochs) for n in (1, 2, 3)]


DEFAULT, FAST, BEST = Run("default"), Run("fast"), Run("best")
SPRINT = Run("sprint")
SPRINT_SEEDS = [SPRINT, *_seeds(SPRINT, 1, 2)]
DOCUMENTS, MINILM = Run("documents"), Run("minilm")
BUILTIN = Run("builtin")
# These two train `builtin`'s model for one epoch, to measure what its teacher adds.
TAUGHT = Run("builtin", "one_epoch", ("data.distractors=0",), 1)
UNTAUGHT = Run("builtin", "one_epoch_without_teacher", (*TAUGHT.changes, "loss=likelihood"), 1)
DISTILBERT, ITS_NAME = Entry("distilbert"), "hf:distilbert/distilbert-base-cased-distilled-squad"
DISTILBERT_INT8 = Entry(DISTILBERT.preset, "int8")

SWEEPS = _sweeps("dropout", "learning_rate", "hidden_size")
# At this learning rate, the default 10 epochs are too few, so a run gets Hong et al.'s 20.
SLOW = Run(
    "default", "lr_0.0001", ("optimizer.lr=0.0001", "trainer.max_epochs=20"), epoch_by_epoch=True
)

# Wang and Jiang's rows.
MATCH, MATCH_EPOCHS, BIAS_EPOCHS = Run("match_lstm_boundary"), 15, 4
SEQUENCE = _row("match_lstm_sequence", 16)
SEEDS = _seeds(
    replace(_row("match_lstm_ensemble", 20), kept_at=(BIAS_EPOCHS, MATCH_EPOCHS)), 1, 2, 3, 4, 5
)
BIDIRECTIONAL = [_row(f"match_lstm_{name}", MATCH_EPOCHS) for name in ("boundary_b", "bi_ans_ptr")]
WIDE = _row("match_lstm_boundary_300", 10)
WIDE_SEEDS = [WIDE, *_seeds(WIDE, 1, 2)]

# Hong, Hou and Zhao's rows.
AFFINE, LSTM_LSTM = _row("coatt_affine", 10), _row("lstm_lstm", 10)
COATT_LSTM, MATCH_ANS_PTR = _row("coatt_lstm", 10), _row("match_lstm_ans_ptr", 10)
COATT_LSTM_TUNED, COATT = _row("coatt_lstm_tuned", 20), _row("coatt_ans_ptr", 20)
HONG = [AFFINE, LSTM_LSTM, COATT_LSTM, MATCH_ANS_PTR, COATT_LSTM_TUNED, COATT]
HMN = Run("coatt_hmn", epochs=1)

# These are trained only to decide a claim.
NO_ATTENTION_BIAS = _three_seeds(
    MATCH.preset, "no_attention_bias", BIAS_EPOCHS, "encoder.attention_bias=false"
)
POSITION_BIAS = _three_seeds("coatt_lstm", "position_bias", 2)
NO_POSITION_BIAS = _three_seeds("coatt_lstm", "no_position_bias", 2, "decoder.position_bias=false")
FOR_CLAIMS = [*NO_ATTENTION_BIAS, *POSITION_BIAS, *NO_POSITION_BIAS]

_GRID = SweepFile.read(Path("parts_on_minilm")).parameters
PARTS = {
    (encoder, decoder): Run(
        MINILM.preset,
        f"{encoder}_{decoder}",
        (
            f"data.fraction={_GRID['data.fraction']['value']}",
            f"encoder={encoder}",
            f"decoder={decoder}",
        ),
    )
    for encoder in _GRID["encoder"]["values"]
    for decoder in _GRID["decoder"]["values"]
}

# The readers that came next, and the two before them, at one budget.
_READERS = SweepFile.read(Path("readers")).parameters
READERS = {  # by encoder, a run for each seed
    Path(preset).name: [Run(preset), *_seeds(Run(preset), *_READERS["seed"]["values"][1:])]
    for preset in _READERS["experiment"]["values"]
}
RANKED = [run for seed in zip(*READERS.values(), strict=True) for run in seed]
LATER = [_row("bidaf", 6), _row("drqa", 20), _row("r_net", 15)]
FULL_ONLY = [Run("qanet")]  # it would take days on a CPU

_QUEUE = (
    *(DEFAULT, *SPRINT_SEEDS, FAST, BEST, DOCUMENTS, BUILTIN, TAUGHT, UNTAUGHT),
    *(MINILM, *PARTS.values(), *RANKED),
    *(MATCH, SEQUENCE, HMN, SLOW, *FOR_CLAIMS),
    *(run for sweep in SWEEPS.values() for run in sweep.runs),
    *(*HONG, *BIDIRECTIONAL, *LATER, *WIDE_SEEDS, *SEEDS),
)
RUNS = list(dict.fromkeys(_QUEUE))

COATT_GREEDY = Rescored(COATT.preset, "greedy", (COATT,), "greedy")
MATCH_GREEDY = Rescored("match_lstm_boundary_greedy", "", (SEEDS[0],), "greedy")
ENSEMBLE = Rescored("match_lstm_ensemble", "", tuple(SEEDS))
RESCORED = [COATT_GREEDY, MATCH_GREEDY, ENSEMBLE]


def other_seeds(row: Run) -> list[Run]:
    """The two further seeds of a published row. Most are trained only by `--full`."""
    return SEEDS[:2] if row == MATCH else _seeds(row, 1, 2)


def full_runs() -> list[Run]:
    """For a GPU: each published row for its preset's epochs at least, and with three seeds."""

    def in_full(run: Run) -> Run:
        if run in FOR_CLAIMS or not run.epochs:
            return run
        return replace(run, epochs=max(run.epochs, preset_config(run).trainer["max_epochs"]))

    planned = [*RUNS, *FULL_ONLY]
    rows = (run for run in planned if run.preset in PUBLISHED and not run.variant)
    runs = dict.fromkeys([*planned, *(seed for row in rows for seed in other_seeds(row))])
    return [in_full(run) for run in runs]
