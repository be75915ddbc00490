"""Every run that docs/results.md reports, in the order in which they are trained."""

from dataclasses import dataclass, replace
from pathlib import Path

# Wang and Jiang's embedding dropout is for 300 dimensions; `GAP` measures its cost with 50.
VECTORS = ("embedding=glove_6b_50d", "embedding.dropout=0")
ONE_EPOCH = ("trainer.max_epochs=1",)
SHORT = ("trainer.max_steps=250",)
HALF_EPOCH = ("trainer.max_steps=1370",)
NARROW = ("hidden_size=64", "optimizer.lr=3e-3")


@dataclass(frozen=True)
class Entry:
    preset: str
    variant: str = ""

    @property
    def path(self) -> Path:
        return Path(self.preset, self.variant)


@dataclass(frozen=True)
class Run(Entry):
    changes: tuple[str, ...] = ()  # to the preset
    budget: tuple[str, ...] = ()
    start: tuple[str, ...] = ()  # what the runs of one ablation share
    repeatable: bool = True  # False: it needs an option or a file that the project does not have

    def overrides(self, full: bool) -> list[str]:
        """`full` leaves the preset its own vectors and epochs."""
        preset = [] if self.preset == "default" else [f"experiment={self.preset}"]
        return [*preset, *([] if full else [*VECTORS, *self.budget]), *self.start, *self.changes]

    def changed(self, variant: str, *changes: str) -> "Run":
        return replace(self, variant=variant, changes=changes)


@dataclass(frozen=True)
class Rescored(Entry):
    """Trained checkpoints under another search, or as an ensemble."""

    members: tuple[Run, ...] = ()
    search: str = "global"


COATT = Run("coatt_ans_ptr", budget=("trainer.max_epochs=9",))  # as many as fit three hours
MATCH = Run("match_lstm_boundary")
COATT_GLOBAL = Rescored(COATT.preset, "global", (COATT,))
MATCH_GREEDY = Rescored("match_lstm_boundary_greedy", "", (MATCH,), "greedy")

STAND_IN = ("embedding=file", "embedding.path=spacy_300d.txt")
COATT_300D = Run(COATT.preset, "300d", STAND_IN, ONE_EPOCH, repeatable=False)
MATCH_300D = Run(MATCH.preset, "300d", STAND_IN, ("trainer.max_epochs=2",), repeatable=False)
MATCH_DROPPED = Run(MATCH.preset, "embedding_dropout", ("embedding.dropout=0.4",), ONE_EPOCH)
COATT_1E3 = Run(COATT.preset, "lr_1e-3_long", ("optimizer.lr=1e-3",), ("trainer.max_epochs=5",))
COATT_1E3_GLOBAL = Rescored(COATT.preset, "lr_1e-3_global", (COATT_1E3,))
GAP = [COATT_300D, COATT_1E3, MATCH_300D, MATCH_DROPPED]

DEFAULT = Run("default", budget=ONE_EPOCH)
DEFAULT_MATCH = DEFAULT.changed("match_lstm", "encoder=match_lstm")
FAST, BEST = Run("fast"), Run("best")
HEADLINE = {
    "experiment=best": BEST,
    "experiment=fast": FAST,
    "The default": DEFAULT,
    "encoder=match_lstm": DEFAULT_MATCH,
    "experiment=coatt_ans_ptr": COATT,
    "experiment=match_lstm_boundary": MATCH,
}

OTHER_ROWS = {
    preset: Run(preset, budget=SHORT)
    for preset in (
        *("match_lstm_sequence", "match_lstm_boundary_b", "match_lstm_bi_ans_ptr"),
        *("coatt_lstm_tuned", "match_lstm_ans_ptr", "coatt_lstm", "lstm_lstm", "coatt_affine"),
        *("match_lstm_boundary_300", "coatt_hmn"),
    )
}
MATCH_SHORT = Run(MATCH.preset, "short", budget=SHORT)  # and the ensemble's first member
MEMBERS = [Run("match_lstm_ensemble", f"seed_{n}", (f"seed={n}",), SHORT) for n in range(1, 5)]
ENSEMBLES = [
    Rescored(COATT.preset, "with_match_lstm", (COATT_1E3, MATCH_300D)),
    Rescored(COATT.preset, "with_a_weak_member", (COATT, MATCH_DROPPED)),
    Rescored("match_lstm_ensemble", "", (MATCH_SHORT, *MEMBERS)),
]

MATCH_SHORT_GREEDY = Rescored(MATCH_GREEDY.preset, "short", (MATCH_SHORT,), "greedy")
COATT_SHORT = Run(COATT.preset, "short", budget=SHORT)
HIGHER_RATE = COATT_SHORT.changed("lr_1e-3", "optimizer.lr=1e-3")
NO_B_P = OTHER_ROWS["match_lstm_ans_ptr"].changed(
    "no_attention_bias", "encoder.attention_bias=false"
)
NO_POSITION_BIAS = OTHER_ROWS["coatt_lstm"].changed(
    "no_position_bias", "decoder.position_bias=false"
)
DROPOUT = [
    COATT_SHORT.changed(f"dropout_{p}", "optimizer.lr=1e-3", f"dropout={p}") for p in (0, 0.4)
]
ABLATIONS = [
    *(MATCH_SHORT, OTHER_ROWS["match_lstm_boundary_300"]),
    *(COATT_SHORT, HIGHER_RATE, *DROPOUT),
    COATT_SHORT.changed("hidden_75", "optimizer.lr=1e-3", "hidden_size=75"),
    *(OTHER_ROWS["match_lstm_ans_ptr"], NO_B_P, OTHER_ROWS["coatt_lstm"], NO_POSITION_BIAS),
]

# These name the two options that they ruled out.
FAST_HALF = Run("fast", "half_epoch", (), HALF_EPOCH, ("embedding.aligned=true",), repeatable=False)
FAST_ABLATIONS = [
    FAST_HALF,
    FAST_HALF.changed("seed_1", "seed=1"),
    FAST_HALF.changed("no_features", "embedding.features=false"),
    FAST_HALF.changed("no_aligned", "embedding.aligned=false"),
    FAST_HALF.changed("one_direction", "encoder.bidirectional=false"),
    FAST_HALF.changed("no_extra_layer", "extra_layers=0"),
    FAST_HALF.changed("no_question_start", "question_start=false"),
    FAST_HALF.changed("no_schedule", "optimizer.warmup=0", "optimizer.decay=0"),
    FAST_HALF.changed("no_characters", "embedding.characters=0"),
    FAST_HALF.changed("self_attention", "embedding.characters=0", "self_attention=true"),
    FAST_HALF.changed("averaged", "optimizer.average=0.995"),
]
FIRST_BEST = ("embedding.aligned=true", "dropout=0.12", "trainer.max_epochs=6")
BEST_TRIES = [BEST, Run("best", "aligned", FIRST_BEST, repeatable=False)]

PARTS = [
    Run("default", f"{group}_{name}", (f"{group}={name}",), ("trainer.max_steps=600",), NARROW)
    for group, names in {
        "encoder": ("lstm", "match_lstm", "coattention"),
        "decoder": ("ans_ptr_sequence", "bi_ans_ptr", "lstm", "affine", "hmn"),
    }.items()
    for name in names
]

_ALL = (
    *(COATT, MATCH, *GAP, DEFAULT, FAST, BEST, *OTHER_ROWS.values(), *MEMBERS),
    *(*ABLATIONS, *FAST_ABLATIONS, *BEST_TRIES, DEFAULT_MATCH, *PARTS),
)
RUNS = list(dict.fromkeys(_ALL))
RESCORED = [COATT_GLOBAL, COATT_1E3_GLOBAL, MATCH_GREEDY, MATCH_SHORT_GREEDY, *ENSEMBLES]
