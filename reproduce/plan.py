"""Every run that docs/results.md reports, in the order in which they are trained."""

from dataclasses import dataclass, replace
from pathlib import Path

from qa_lightning.launch.sweep_file import SweepFile
from qa_lightning.reporting.published import published_rows

PUBLISHED = {row.preset: row for row in published_rows()}
COMPARED_AT = 4  # epochs, of the ablations and of Wang and Jiang's other rows


@dataclass(frozen=True)
class Entry:
    preset: str
    variant: str = ""

    @property
    def path(self) -> Path:
        return Path(self.preset, self.variant)


@dataclass(frozen=True)
class Run(Entry):
    """Its budget is the preset's, unless one of the last three fields gives another."""

    changes: tuple[str, ...] = ()  # to the preset
    epochs: int | None = None
    until_it_passes: bool = False  # its published F1, or stops improving, in whole epochs
    as_long_as: "Run | None" = None

    @property
    def overrides(self) -> list[str]:
        return [f"experiment={self.preset}"] * (self.preset != "default") + list(self.changes)

    def changed(self, variant: str, change: str, epochs: int | None = None) -> "Run":
        return Run(self.preset, variant, (change,), epochs, as_long_as=None if epochs else self)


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
        own = base.changed(variant, f"{key}={value}", COMPARED_AT)
        runs[str(value)] = trained_anyway.get(variant.replace(".", "_"), own)
    return Ablation(key, runs)


DEFAULT, FAST, BEST = Run("default"), Run("fast"), Run("best")
DOCUMENTS, MINILM = Run("documents"), Run("minilm")
DISTILBERT, ITS_NAME = Entry("distilbert"), "hf:distilbert/distilbert-base-cased-distilled-squad"
MATCH = Run("match_lstm_boundary")
COATT = Run("coatt_ans_ptr", until_it_passes=True)
HONG = {
    preset: Run(preset, until_it_passes=True)
    for preset in (
        "coatt_affine",
        "coatt_lstm",
        "match_lstm_ans_ptr",
        "lstm_lstm",
        "coatt_lstm_tuned",
    )
}
HMN = Run("coatt_hmn", epochs=1)
WANG = {
    name: Run(f"match_lstm_{name}", epochs=COMPARED_AT)
    for name in ("boundary_300", "boundary_b", "bi_ans_ptr")
} | {"sequence": Run("match_lstm_sequence", until_it_passes=True)}
ABLATIONS = [
    _ablation("dropout", DEFAULT, dropout_0_2=DEFAULT),
    _ablation("learning_rate", DEFAULT, lr_0_001=DEFAULT),
    _ablation("hidden_size", MATCH, hidden_size_150=MATCH, hidden_size_300=WANG["boundary_300"]),
]
SEEDS = [Run("match_lstm_ensemble", f"seed_{n}", (f"seed={n}",), COMPARED_AT) for n in range(1, 6)]
NO_POSITION_BIAS = HONG["coatt_lstm"].changed("no_position_bias", "decoder.position_bias=false")
NO_B_P = HONG["match_lstm_ans_ptr"].changed("no_attention_bias", "encoder.attention_bias=false")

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

_QUEUE = (
    *(DEFAULT, MATCH, COATT, MINILM, *PARTS.values(), *HONG.values(), HMN),
    *(run for ablation in ABLATIONS for run in ablation.runs.values()),
    *(*WANG.values(), *SEEDS, NO_POSITION_BIAS, NO_B_P, FAST, BEST, DOCUMENTS),
)
RUNS = list(dict.fromkeys(_QUEUE))

COATT_GREEDY = Rescored(COATT.preset, "greedy", (COATT,), "greedy")
MATCH_GREEDY = Rescored("match_lstm_boundary_greedy", "", (MATCH,), "greedy")
SEQUENCE_GLOBAL = Rescored("match_lstm_sequence", "global", (WANG["sequence"],))
ENSEMBLE = Rescored("match_lstm_ensemble", "", tuple(SEEDS))
RESCORED = [COATT_GREEDY, MATCH_GREEDY, SEQUENCE_GLOBAL, ENSEMBLE]


def other_seeds(preset: str) -> list[Run]:
    """Which `--full` adds to a published row."""
    if preset == MATCH.preset:
        return SEEDS[:2]
    return [Run(preset, f"seed_{n}", (f"seed={n}",)) for n in (1, 2)]


def full_runs() -> list[Run]:
    """For a GPU: every run at its preset's budget, and each published row with three seeds."""
    rows = (run for run in RUNS if run.preset in PUBLISHED and not run.variant)
    runs = dict.fromkeys([*RUNS, *(seed for run in rows for seed in other_seeds(run.preset))])
    return [replace(run, epochs=None, until_it_passes=False, as_long_as=None) for run in runs]
