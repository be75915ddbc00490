"""Records with chosen scores."""

from pathlib import Path

from tests.support import write_json


def put(entry, f1, epochs=10, curve=(), **details):
    folder = Path("results", entry.path)
    folder.mkdir(parents=True, exist_ok=True)
    result = {"exact_match": 1, "f1": f1, "epochs": epochs, "hardware": "x"}
    result["train_seconds"] = 6 * epochs
    write_json(folder / "result.json", result)
    blank = {"f1_by_question_type": {}, "f1_by_answer_length": {}}
    write_json(
        folder / "details.json",
        {"vectors": "v", "seeds": [0], "search": "global"} | blank | details,
    )
    rows = (f"{epoch},{60 * epoch},{score},{score}\n" for epoch, score in enumerate(curve, 1))
    header = "epoch,train_seconds,train_sample/f1,dev/f1\n"
    (folder / "curve.csv").write_text(header + "".join(rows))
    return folder
