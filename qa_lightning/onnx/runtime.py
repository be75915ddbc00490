"""The back end for `.onnx` files, on ONNX Runtime and NumPy."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qa_lightning.batch import Batch, Words
from qa_lightning.errors import QAError
from qa_lightning.onnx import model_file
from qa_lightning.scoring.search import IMPOSSIBLE, LONGEST_SEQUENCE, Spans
from qa_lightning.windows import TOKENS_AT_ONCE, windows


class InOnnx:
    def __init__(self, path: Path, device: str = "cpu", data: bytes | None = None) -> None:
        """`data` is the file's contents, if it has not been written yet."""
        data = data or model_file.contents(path)
        self._session, self.saved = model_file.open_model(path, data, _provider(device), _threads())
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.reads_spelling = "traits" in self._inputs

    def common_vectors(self) -> None:
        """They are part of its vocabulary."""

    def tune_process(self) -> None:
        """The runtime needs nothing of it."""

    def point(self, batch: Batch) -> "Steps":
        *earlier, last = feeds(batch, self.saved.header["window"], self.saved.header["state_sizes"])
        if earlier:
            encoded = [self._run(["states", "question_states"], each) for each in earlier]
            last["earlier_states"], last["earlier_questions"] = map(
                np.concatenate, zip(*encoded, strict=True)
            )
        steps, odds = self._run(["steps", "odds"], last)
        kind = TokenSteps if self.saved.header["token_by_token"] else Steps
        return kind(steps, odds if self.saved.config.no_answer else None)

    def _run(self, outputs: list[str], feed: dict[str, np.ndarray]) -> list[np.ndarray]:
        return self._session.run(outputs, {name: feed[name] for name in self._inputs})


def feeds(batch: Batch, window: int, state_sizes: list[int]) -> list[dict[str, np.ndarray]]:
    """The inputs of each run. Long contexts take several, of which only the last one decodes."""
    (tokens, lengths), (questions, question_lengths) = batch.context, batch.question
    (B, P), size = tokens.shape, min(window, tokens.shape[1])
    cuts = [(row, *each) for row in range(B) for each in windows(int(lengths[row]), size)]
    places = np.zeros((B, P), np.int64)
    for n, (row, start, _, keep) in enumerate(cuts):
        places[row, keep] = np.arange(keep.start, keep.stop) - start + n * size
    owners, starts, stops = np.array([cut[:3] for cut in cuts], np.int64).T
    words = tokens[owners[:, None], starts[:, None] + np.arange(size)]
    at_once = len(cuts) if size == P else max(1, TOKENS_AT_ONCE // size)
    found = []
    for first in range(0, len(cuts), at_once):
        group, decodes = slice(first, first + at_once), first + at_once >= len(cuts)
        own = owners == np.arange(B)[:, None] if decodes else np.ones((B, len(owners[group])))
        texts = {"windows": words[group], "questions": questions}
        found.append(
            _words(batch.words, texts, whole=at_once >= len(cuts))
            | {
                "window_lengths": (stops - starts)[group],
                "question_lengths": question_lengths,
                "owners": owners[group],
                "earlier_states": np.zeros((0, size, state_sizes[0]), np.float32),
                "earlier_questions": np.zeros((0, questions.shape[1], state_sizes[1]), np.float32),
                "places": places if decodes else np.zeros((B, 1), np.int64),
                "positions": places % size if decodes else np.zeros((B, 1), np.int64),
                "lengths": lengths if decodes else np.ones(B, np.int64),
                "shares": (own / own.sum(1, keepdims=True)).astype(np.float32),
            }
        )
    return found


def _words(words: Words, texts: dict[str, np.ndarray], whole: bool) -> dict[str, np.ndarray]:
    """Unless it is the `whole` batch, a transformer gets only the rows that `texts` need."""
    if words.subwords is None:
        return dict(zip(Words._fields, words[:-1], strict=False)) | texts
    ids, types, lengths, ends = words.subwords
    if not whole:
        row, column = np.divmod(ends, ids.shape[1])
        needed = np.unique(np.concatenate([row[text].ravel() for text in texts.values()]))
        used = np.unique(np.concatenate([text.ravel() for text in texts.values()]))
        ends = needed.searchsorted(row[used]) * ids.shape[1] + column[used]
        ids, types, lengths = ids[needed], types[needed], lengths[needed]
        texts = {name: used.searchsorted(text) for name, text in texts.items()}
    return {"ids": ids, "types": types, "piece_lengths": lengths, "ends": ends} | texts


class Steps:
    """`model.pointers.Boundary` in NumPy, from its (B, 2, P) log-probabilities."""

    def __init__(self, steps: np.ndarray, odds: np.ndarray | None) -> None:
        self.steps, self.odds = steps, odds

    def starts(self) -> np.ndarray:
        return self.steps[:, 0]

    def span_scores(self, K: int) -> np.ndarray:
        return self.steps[:, 0, :, None] + _ahead(self.steps[:, 1], K)

    def greedy(self) -> Spans:
        start, end = np.hsplit(self.steps.argmax(2), 2)
        return Spans(start, end, self.steps.max(2).sum(1, keepdims=True))


class TokenSteps(Steps):
    """`model.pointers.TokenSequence` in NumPy. The last of the P + 1 positions means stop."""

    def starts(self) -> np.ndarray:
        return self.steps[:, 0, :-1]

    def span_scores(self, K: int) -> np.ndarray:
        if (longest := self.steps.shape[1] - 1) < K:
            raise QAError(f"max_tokens: this ONNX model's answers have at most {longest} tokens")
        tokens = [_ahead(self.steps[:, k, :-1], K)[:, :, k] for k in range(K)]
        return np.stack(tokens, 2).cumsum(2) + self.steps[:, None, 1 : K + 1, -1]

    def greedy(self) -> Spans:
        steps = self.steps[:, : LONGEST_SEQUENCE + 1]
        position = steps.argmax(2)
        count = (position != steps.shape[2] - 1).cumprod(1).sum(1, keepdims=True)
        count = count.clip(max=LONGEST_SEQUENCE)
        last = np.take_along_axis(position, (count - 1).clip(min=0), 1)
        score = np.take_along_axis(steps.max(2).cumsum(1), count, 1)
        return Spans(np.where(count, position[:, :1], 0), np.where(count, last, -1), score)


def _ahead(scores: np.ndarray, K: int) -> np.ndarray:
    """(B, P, K): at [b, s, k], the score of position s + k."""
    beyond = np.full((len(scores), K - 1), IMPOSSIBLE, scores.dtype)
    return sliding_window_view(np.hstack([scores, beyond]), K, 1)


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
