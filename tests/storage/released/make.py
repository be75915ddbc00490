"""Writes the folder of one release, with that release's own code: python make.py COMMIT

Each holds a tiny run on the demo's data, its exports, the answers that the release gave with
them, and one of its records from results/. Never write a folder again, nor edit it.

| Commit  | What it is the first to store                                  |
| 182d0e6 | format 1 of the checkpoint, export, run folder and record      |
| 20714d0 | format 2 of those four, and format 1 of the ONNX file          |
| 9f67fc3 | spans.json, and the copy of a plug-in                          |
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
TINY = (
    *("experiment=demo", "hidden_size=4", "embedding.size=6", "optimizer.lr=0.03"),
    *("data.fraction=0.2", "data.train_sample=8", "trainer.max_epochs=2"),
    *("trainer.accelerator=cpu", "logger=csv", "run_dir=run"),
)
PARTS = {
    "182d0e6": ("encoder=coattention", "decoder=ans_ptr"),
    "20714d0": ("encoder=match_lstm", "decoder=ans_ptr"),
    "9f67fc3": ("plugins=[dot.py]", "encoder=dot", "decoder=ans_ptr"),
}
PLUGIN = """from qa_lightning.model import LSTM, Encoder, Encoding, masked_softmax, register_encoder


@register_encoder("dot")
class DotAttention(Encoder):
    def __init__(self, input_size: int, hidden_size: int, dropout: float, *, scale: float = 1.0):
        super().__init__()
        self.output_size, self.scale = 2 * hidden_size, scale
        self.lstm = LSTM(2 * input_size, hidden_size, bidirectional=True)

    def forward(self, context, question):
        scores = self.scale * context.states @ question.states.mT
        weights = masked_softmax(scores, question.mask[:, None, :])
        H = self.lstm(context, attended=(weights, question.states))
        return Encoding(H, question.states, weights)
"""
CONTEXT = "The fox hid 7 apples near the barn on Monday. On Friday, the zebra hid 2 keys."
QUESTIONS = "Who hid the keys?", "How many apples did the fox hide?", "When were the keys hidden?"


def make(commit):
    scratch = Path("/tmp/released", commit)  # the files name it
    code, made = scratch / "code", scratch / "made"
    for folder in (code, made):
        folder.mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", commit], cwd=HERE.parents[2])
    subprocess.run(["tar", "x"], input=archive, cwd=code, check=True)
    environment = os.environ | {"PYTHONPATH": str(code), "QA_CACHE_DIR": str(scratch / "cache")}

    def python(*arguments):
        subprocess.run([sys.executable, *arguments], cwd=made, env=environment, check=True)

    if "plugins=[dot.py]" in PARTS[commit]:
        (made / "dot.py").write_text(PLUGIN)
    python(code / "train.py", *TINY, *PARTS[commit])
    python(HERE / "make.py", commit, "export and answer")
    (made / "dot.py").unlink(missing_ok=True)
    if commit != "9f67fc3":
        shutil.copytree(code / "results/coatt_affine", made / "record")
    shutil.copytree(made, HERE / commit, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    shutil.rmtree(scratch)


def export_and_answer(commit):
    from qa_lightning import Reader

    has_plugin = Path("dot.py").exists()
    exports = ["model.pt", "model.onnx"] if commit == "20714d0" else ["model.pt"]
    for name in exports:
        plugin = ["--plugin", "dot.py"] if has_plugin else []
        command = "import qa_lightning.cli.app as qa; qa.main()", "export", "run", "--output", name
        subprocess.run([sys.executable, "-c", *command, *plugin], check=True)
    answers = {}
    for model in ("run", *exports):
        reader = Reader.load(model, plugins=["dot.py"]) if has_plugin else Reader.load(model)
        found = {question: reader.answer(question, CONTEXT) for question in QUESTIONS}
        answers[model] = {
            question: {key: getattr(answer, key) for key in ("text", "start", "end", "score")}
            for question, answer in found.items()
        }
    Path("answers.json").write_text(json.dumps({"context": CONTEXT, "answers": answers}, indent=1))


if __name__ == "__main__":
    (export_and_answer if sys.argv[2:] else make)(sys.argv[1])
