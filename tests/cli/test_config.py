"""Every config composes, and a wrong one fails in a line before anything is prepared."""

import gzip
import re
import shutil
from pathlib import Path

import pytest

from qa_lightning.reporting.published import published_rows
from tests.support import ROOT, configure, options, qa, qa_train, read_json, refusal

GROUPS = sorted(path.name for path in (ROOT / "conf").glob("[a-z]*/"))
PRESETS = [name for name in options("experiment") if name != "demo"]


@pytest.mark.parametrize(
    "group", [g for g in GROUPS if g not in ("experiment", "trainer", "debug", "callbacks")]
)
def test_each_option_is_known_by_its_files_name(group):
    for option in options(group):
        assert configure(f"{group}={option}").plain()[group]["name"] == option


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_trains_on_the_small_vectors(
    preset, sample, transformer, tmp_path, monkeypatch
):
    shutil.copy(sample.train, "train-v1.1.json")
    shutil.copy(sample.dev, "dev-v1.1.json")
    Path("glove.6B.50d.txt.gz").write_bytes(gzip.compress(sample.vectors.read_bytes()))
    monkeypatch.setenv("QA_DATA_DIR", str(tmp_path))
    budget = "trainer.max_steps=1", "data.fraction=0.02", "logger=csv"
    tiny = f"embedding.model={transformer}"
    small = {
        "minilm": [tiny],
        "builtin": [tiny, "embedding.size=8", f"loss.teacher=hf:{transformer}"],
    }
    qa_train(f"experiment={preset}", *small.get(preset, ["embedding=glove_6b_50d"]), *budget)
    (result,) = Path("runs").glob(f"*_{preset}_*/result.json")
    assert read_json(result)["steps"] == 1


def test_each_published_row_has_its_preset():
    table = {
        row.f1: tuple(row.settings[key] for key in ("encoder", "decoder", "search", "optimizer.lr"))
        for row in published_rows()
    }
    assert table == {
        76.8: ("match_lstm", "ans_ptr", "global", 2e-3),
        None: ("coattention", "hmn", "global", 1e-3),
        68.2: ("match_lstm", "ans_ptr_sequence", "greedy", 2e-3),
        71.2: ("match_lstm", "ans_ptr", "greedy", 2e-3),
        72.7: ("match_lstm", "ans_ptr", "global", 2e-3),
        73.0: ("match_lstm", "ans_ptr", "global", 2e-3),
        73.9: ("match_lstm", "bi_ans_ptr", "global", 2e-3),
        11.51: ("coattention", "affine", "greedy", 1e-3),
        30.06: ("lstm_summary", "lstm", "greedy", 1e-3),
        46.80: ("coattention", "lstm", "greedy", 1e-3),
        39.65: ("match_lstm", "ans_ptr", "greedy", 1e-3),
        59.57: ("coattention", "lstm", "greedy", 1e-4),
        68.92: ("coattention", "ans_ptr", "global", 1e-4),
        77.3: ("bidaf", "bidaf", "global", 0.5),
        78.8: ("drqa", "drqa", "global", 2e-3),
        79.5: ("r_net", "ans_ptr", "global", 1.0),
        82.7: ("qanet", "qanet", "global", 1e-3),
    }
    for row in published_rows():  # a preset's first lines repeat its row, for the reader
        text = (ROOT / f"conf/experiment/{row.preset}.yaml").read_text().replace("\n# ", " ")
        header = text.partition("This is ")[2].splitlines()[0]
        found = re.search(r"report ([\d.]+) EM and ([\d.]+) F1", header)
        scores = list(map(float, found.groups())) if found else [None, None]
        assert scores == [row.exact_match, row.f1] and f'"{row.row}"' in header
    first = configure("experiment=coatt_affine")
    assert (first.dropout, first.embedding.trainable_null) == (0, False)
    assert (first.encoder["sentinel"], first.decoder["position_bias"]) == (False, True)
    assert configure("experiment=match_lstm_bi_ans_ptr").encoder["bidirectional"]


@pytest.mark.parametrize(
    "overrides, message",
    [
        ("dropout=1.5", "dropout=1.5: expected float < 1"),
        ("dropout=nan", "dropout=nan: expected"),
        ("hidden_size=0", "hidden_size=0: expected int >= 1"),
        ("hidden_size=1.5", "hidden_size=1.5: expected int"),
        ("seed=-1", "seed=-1: expected int >= 0"),
        ("encoder=coatention", "encoder=coatention: no such option; did you mean coattention"),
        ("experiment=nope", "experiment=nope: no such option"),
        ("hiden_size=3", "hiden_size: there is no such key"),
        ("+extra=3", "extra: there is no such key"),
        ("+data.extra=3", "data.extra: there is no such key"),
        ("+encoder.extra=3", "encoder.extra: encoder=coattention has no such option"),
        ("+encoder.hidden_size=3", "encoder.hidden_size: encoder=coattention has no such option"),
        ("encoder.sentinel=maybe", "encoder.sentinel=maybe: Expected `bool`"),
        ("decoder=hmn decoder.iterations=0", "decoder.iterations=0: Expected `int` >= 1"),
        ("optimizer.lr=-1", "optimizer.lr=-1: expected float >="),
        ("search.max_tokens=0", "search.max_tokens=0: expected"),
        ("data.fraction=0", "data.fraction=0: expected"),
        ("data.train=missing.json", "data.train=.*missing.json: no such file"),
        ("embedding=file", "embedding.path: embedding=file needs"),
        ("resume=nowhere", "nowhere: not a run folder"),
        ("init_from=nowhere", ".*nowhere: no such run folder or model file"),
        ("trainer.max_epochs=0", "trainer.max_epochs=0: expected"),
        ("trainer.max_time=30", "trainer.max_time=30: expected DD:HH:MM:SS"),
        ("trainer.precision=7", "trainer: Precision 7 is invalid"),
        ("+trainer.nope=1", "trainer: .*'nope'"),
        ("+trainer.gradient_clip_val=1", "trainer.gradient_clip_val: .*use optimizer.clip_norm"),
        ("trainer.max_time=00:00:00:00", "trainer.max_time=.*above zero"),
        ("+trainer.accumulate_grad_batches=0", "trainer.accumulate_grad_batches=0: expected"),
        ("+trainer.limit_train_batches=0", "trainer.limit_train_batches=0: expected"),
        ("hidden_size=100000000", "hidden_size=100000000: expected int <= 8192"),
        ("extra_layers=1000000000", "extra_layers=1000000000: expected int <= 1000"),
        ("hidden_size=8192 extra_layers=999", "hidden_size=8192, .*extra_layers=999.*: too large"),
        ("decoder=hmn decoder.pool_size=10000000000", ".*decoder.pool_size=10000000000.*too large"),
        ("decoder=hmn decoder.iterations=1000000", "decoder.iterations=1000000: Expected"),
        ("optimizer=adamv", "optimizer=adamv: no such option; did you mean adam"),
        ("optimizer.name=os.system", "optimizer=os.system: not in torch.optim"),
        ("optimizer=sparseadam", "optimizer=sparseadam: .*dense gradients"),
        ("+optimizer.momentum=0.9", "optimizer.momentum: optimizer=adam has no such option"),
        ("optimizer=sgd optimizer.momentum=-1", "optimizer=sgd: Invalid momentum"),
        ("optimizer.schedule=steps", "optimizer.schedule=steps: invalid"),
        ("+embedding.extra=1", "embedding.extra: embedding=glove_6b_50d has no such option"),
        ("embedding.path=v.txt", "embedding.path: .*add embedding=file"),
        ("+callbacks.lambda_callback.setup=x", "callbacks.lambda_callback: no such callback"),
        (
            "callbacks=early_stopping callbacks.early_stopping.monitor=f1",
            "callbacks.early_stopping.monitor=f1: choose from dev/loss",
        ),
        ("plugins=[missing.py]", "plugins: missing.py: no such file"),
        ("--config-dir nowhere", "--config-dir nowhere: no such folder"),
        ("--nope", "unrecognized arguments: --nope"),
        ("trainer.num_nodes=2", "trainer.num_nodes=2: launch with torchrun"),
        ("dropout=0,0.2", "dropout=0,0.2: add -m"),
        ("dropout", "dropout: expected key=value"),
        ("dropout=${nope}", "dropout: Interpolation key 'nope' not found"),
        ("-m encoder=lstm,coatention", "encoder=coatention: no such option"),
    ],
)
def test_a_wrong_setting_fails_in_one_line_before_any_work(overrides, message, capsys, monkeypatch):
    monkeypatch.delattr("qa_lightning.launch.job.prepare")
    assert re.match(f"error: {message}", refusal(capsys, qa_train, *overrides.split()))
    assert "-m" in overrides or not list(Path().iterdir())


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("evaluat", "No such command"),
        ("score only-one.json", "Missing argument"),
        ("ask run --top 0", "--top"),
        ("check missing.json", "missing.json: No such file"),
    ],
)
def test_a_wrong_qa_command_fails_in_one_line(arguments, message, capsys):
    assert message in refusal(capsys, qa, *arguments.split())
