"""The back end for `.onnx` files, on ONNX Runtime and NumPy."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from qa_lightning.batch import Batch, Words
from qa_lightning.errors import QAError
from qa_lightning.onnx import model_file
from qa_lightning.scoring.steps import BoundarySteps, Steps, TokenSteps
from qa_lightning.windows import Layout


class InOnnx:
    def __init__(self, path: Path, device: str = "cpu", data: bytes | None = None) -> None:
        """`data` is the file's contents, if it has not been written yet."""
        data = data or model_file.contents(path)
        self._session, self.saved = model_file.open_model(path, data, _provider(device), _threads())
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.reads_spelling = "traits" in self._inputs
        # These operators of an int8 model round their whole input by one scale, so that in a batch
        # each answer would depend on the others.
        self.reads_alone = b"DynamicQuantize" in data

    def common_vectors(self) -> None:
        """They are part of its vocabulary."""

    def tune_process(self) -> None:
        """The runtime needs nothing of it."""

    def point(self, batch: Batch) -> Steps:
        *earlier, last = feeds(batch, self.saved.header["window"], self.saved.header["state_sizes"])
        if earlier:
            encoded = [self._run(["states", "question_states"], each) for each in earlier]
            last["earlier_states"], last["earlier_questions"] = map(
                np.concatenate, zip(*encoded, strict=True)
            )
        steps, odds = self._run(["steps", "odds"], last)
        known_odds = odds if self.saved.config.no_answer else None
        if self.saved.header["token_by_token"]:
            return TokenSteps(lambda count: steps[:, :count], known_odds)
        return BoundarySteps(steps[:, 0], steps[:, 1], known_odds)

    def attention(self, batch: Batch) -> dict[str, np.ndarray]:
        """The graph does not output any."""
        return {}

    def _run(self, outputs: list[str], feed: dict[str, np.ndarray]) -> list[np.ndarray]:
        return self._session.run(outputs, {name: feed[name] for name in self._inputs})


def feeds(batch: Batch, window: int, state_sizes: list[int]) -> list[dict[str, np.ndarray]]:
    """The inputs of each run. Long contexts take several, of which only the last one decodes."""
    (tokens, lengths), (questions, question_lengths) = batch.context, batch.question
    layout = Layout.of(lengths.tolist(), tokens.shape[1], window)
    (B, Q), S, groups = questions.shape, layout.columns.shape[1], layout.groups()
    found = []
    for group in groups:
        owners = layout.owners[group]
        texts = {"windows": tokens[owners[:, None], layout.columns[group]], "questions": questions}
        feed = _words(batch.words, texts, whole=len(groups) == 1) | {
            "window_lengths": layout.lengths[group],
            "question_lengths": question_lengths,
            "owners": owners,
            "earlier_states": np.zeros((0, S, state_sizes[0]), np.float32),
            "earlier_questions": np.zeros((0, Q, state_sizes[1]), np.float32),
        }
        if group is groups[-1]:
            places, read, weights = layout.places, lengths, layout.weights
        else:  # only its states are wanted, so the decoder gets one token
            places, read = np.zeros((B, 1), np.int64), np.ones(B, np.int64)
            weights = layout.weights[:, group]
        found.append(
            feed | {"places": places, "positions": places % S, "lengths": read, "shares": weights}
        )
    return found


def _words(words: Words, texts: dict[str, np.ndarray], whole: bool) -> dict[str, np.ndarray]:
    """Unless it is the `whole` batch, a transformer gets only the rows that `texts` need."""
    if words.subwords is None:
        return dict(zip(Words._fields, words[:4], strict=False)) | texts
    ids, types, lengths, ends = words.subwords
    if not whole:
        row, column = np.divmod(ends, ids.shape[1])
        needed = np.unique(np.concatenate([row[text].ravel() for text in texts.values()]))
        used = np.unique(np.concatenate([text.ravel() for text in texts.values()]))
        ends = needed.searchsorted(row[used]) * ids.shape[1] + column[used]
        ids, types, lengths = ids[needed], types[needed], lengths[needed]
        texts = {name: used.searchsorted(text) for name, text in texts.items()}
    return {"ids": ids, "types": types, "piece_lengths": lengths, "ends": ends} | texts


def _provider(device: str) -> Any:
    if device != "cpu":
        raise QAError(f"device={device}: an ONNX model runs on the CPU; use the run or a .pt file")
    return "CPUExecutionProvider"


def _threads() -> int:
    """As torch chooses them. The runtime's own choice ignores a job's share of the machine."""
    if (chosen := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return int(chosen)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return allowed if allowed and allowed != os.cpu_count() else 0
