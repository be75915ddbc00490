"""Every run that docs/results.md reports, in the order in which they are trained."""

from dataclasses import dataclass, replace
from pathlib import Path

from qa_lightning.launch.sweep_file import SweepFile
from qa_lightning.reporting.published import published_rows

PUBLISHED = {row.preset: row for row in published_rows()}
COMPARED_AT = 4  # epochs, of the ablations


@dataclass(frozen=True)
class Entry:
    preset: str
    variant: str = ""

    @property
    def path(self) -> Path:
        return Path(self.preset, self.variant)

    def at(self, epochs: int) -> "Entry":
        """Where its record of that epoch is kept, once it has been trained further."""
        return Entry(self.preset, Path(self.variant, f"epoch_{epochs}").as_posix())


@dataclass(frozen=True)
class Run(Entry):
    changes: tuple[str, ...] = ()  # to the preset
    epochs: int | None = None  # in place of the preset's
    # It is recorded after each epoch, so that little is lost with its machine. This suits only a
    # constant learning rate.
    epoch_by_epoch: bool = False
    until_it_passes: bool = False  # it ends early once it passes its published F1

    @property
    def overrides(self) -> list[str]:
        if self.preset == "default":
            return list(self.changes)
        return [f"experiment={self.preset}", *self.changes]


@dataclass(frozen=True)
class Rescored(Entry):
    """Trained checkpoints under another search, or as an ensemble."""

    members: tuple[Run, ...] = ()
    search: str = "global"


@dataclass(frozen=True)
class Ablation:
    key: str
    runs: dict[str, Run]  # by the key's value


def _ablation(sweep: str, base: Run, **trained_anyway: Run) -> Ablation:
    """The values of a file in `sweeps/`. `trained_anyway` has runs by value, with `_` for `.`."""
    file = SweepFile.read(Path(sweep))
    (key,) = file.ablated_keys()
    runs = {}
    for value in file.parameters[key]["values"]:
        variant = f"{key.rpartition('.')[2]}_{value}"
        own = Run(base.preset, variant, (f"{key}={value}",), COMPARED_AT)
        runs[str(value)] = trained_anyway.get(variant.replace(".", "_"), own)
    return Ablation(key, runs)


def _until_it_passes(preset: str) -> Run:
    return Run(preset, epoch_by_epoch=True, until_it_passes=True)


def _three_seeds(preset: str, name: str, epochs: int, *changes: str) -> list[Run]:
    return [Run(preset, f"{name}_seed_{n}", (*changes, f"seed={n}"), epochs) for n in (1, 2, 3)]


DEFAULT, FAST, BEST = Run("default"), Run("fast"), Run("best")
DOCUMENTS, MINILM = Run("documents"), Run("minilm")
BUILTIN = Run("builtin")
# These two train `builtin`'s model for one epoch, to measure what its teacher adds.
TAUGHT = Run("builtin", "one_epoch", ("data.distractors=0",), 1)
UNTAUGHT = Run("builtin", "one_epoch_without_teacher", (*TAUGHT.changes, "loss=likelihood"), 1)
DISTILBERT, ITS_NAME = Entry("distilbert"), "hf:distilbert/distilbert-base-cased-distilled-squad"
DISTILBERT_INT8 = Entry(DISTILBERT.preset, "int8")

# Wang and Jiang's rows.
MATCH = Run("match_lstm_boundary")
SEQUENCE = _until_it_passes("match_lstm_sequence")
SEEDS = [
    Run("match_lstm_ensemble", f"seed_{n}", (f"seed={n}",), epoch_by_epoch=True)
    for n in range(1, 6)
]
BIDIRECTIONAL = [*map(_until_it_passes, ("match_lstm_boundary_b", "match_lstm_bi_ans_ptr"))]
WIDE = Run("match_lstm_boundary_300", epoch_by_epoch=True)

# Hong, Hou and Zhao's rows.
COATT = _until_it_passes("coatt_ans_ptr")
GREEDY_ROWS = [
    _until_it_passes(preset)
    for preset in (
        "coatt_affine",
        "coatt_lstm",
        "match_lstm_ans_ptr",
        "lstm_lstm",
        "coatt_lstm_tuned",
    )
]
HMN = Run("coatt_hmn", epochs=1)

# These are trained only to decide a claim.
NO_ATTENTION_BIAS = _three_seeds(
    MATCH.preset, "no_attention_bias", COMPARED_AT, "encoder.attention_bias=false"
)
POSITION_BIAS = _three_seeds("coatt_lstm", "position_bias", 2)
NO_POSITION_BIAS = _three_seeds("coatt_lstm", "no_position_bias", 2, "decoder.position_bias=false")
FOR_CLAIMS = [*NO_ATTENTION_BIAS, *POSITION_BIAS, *NO_POSITION_BIAS]

# At this learning rate, the default 10 epochs are too few, so the run gets Hong et al.'s 20.
# They are an override because `full_runs` discards `Run.epochs`.
SLOW = Run(
    "default", "lr_0.0001", ("optimizer.lr=0.0001", "trainer.max_epochs=20"), epoch_by_epoch=True
)
ABLATIONS = [
    _ablation("dropout", DEFAULT, dropout_0_2=DEFAULT),
    _ablation("learning_rate", DEFAULT, lr_0_001=DEFAULT, lr_0_0001=SLOW),
    _ablation("hidden_size", MATCH, hidden_size_150=MATCH, hidden_size_300=WIDE),
]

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
    Path(preset).name: [
        Run(preset),
        *(Run(preset, f"seed_{n}", (f"seed={n}",)) for n in _READERS["seed"]["values"][1:]),
    ]
    for preset in _READERS["experiment"]["values"]
}
RANKED = [run for seed in zip(*READERS.values(), strict=True) for run in seed]
# Each preset holds the one of these rates that does better on a quarter of the data.
RATES = (0.002, 0.005)
RATE_TRIALS = {
    encoder: {
        rate: Run(run.preset, f"lr_{rate}", ("data.fraction=0.25", f"optimizer.lr={rate}"))
        for rate in RATES
    }
    for encoder, (run, *_) in READERS.items()
}
BIDAF = _until_it_passes("bidaf")
FULL_ONLY = [Run("drqa"), Run("r_net"), Run("qanet")]  # each would take days on a CPU

_QUEUE = (
    *(DEFAULT, MATCH, SEQUENCE, *SEEDS, *BIDIRECTIONAL, WIDE, *FOR_CLAIMS, BEST),
    *(*GREEDY_ROWS, COATT, HMN, FAST, DOCUMENTS, MINILM, *PARTS.values()),
    *(run for ablation in ABLATIONS for run in ablation.runs.values()),
    *(run for trials in RATE_TRIALS.values() for run in trials.values()),
    *(*RANKED, BIDAF, BUILTIN, TAUGHT, UNTAUGHT),
)
RUNS = list(dict.fromkeys(_QUEUE))

COATT_GREEDY = Rescored(COATT.preset, "greedy", (COATT,), "greedy")
MATCH_GREEDY = Rescored("match_lstm_boundary_greedy", "", (SEEDS[0],), "greedy")
ENSEMBLE = Rescored("match_lstm_ensemble", "", tuple(SEEDS))
RESCORED = [COATT_GREEDY, MATCH_GREEDY, ENSEMBLE]


def other_seeds(preset: str) -> list[Run]:
    """The seeds that `--full` adds to a published row."""
    if preset == MATCH.preset:
        return SEEDS[:2]
    return [Run(preset, f"seed_{n}", (f"seed={n}",)) for n in (1, 2)]


def full_runs() -> list[Run]:
    """For a GPU: each published row at its preset's budget, and with three seeds."""
    planned = [*RUNS, *FULL_ONLY]
    rows = (run for run in planned if run.preset in PUBLISHED and not run.variant)
    runs = dict.fromkeys([*planned, *(seed for run in rows for seed in other_seeds(run.preset))])
    return [
        run if run in FOR_CLAIMS else replace(run, epochs=None, until_it_passes=False)
        for run in runs
    ]
