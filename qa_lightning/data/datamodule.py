"""The LightningDataModule: from a config to the loaders."""

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Sampler

from qa_lightning.batch import Batch
from qa_lightning.config import Config
from qa_lightning.data import splits
from qa_lightning.data.batching import TrainingBatches, evaluation_batches
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.inputs import data_files, fingerprint, read_vectors
from qa_lightning.data.summary import coverage_warning
from qa_lightning.data.vocabulary import Vocabulary
from qa_lightning.errors import QAError

OWN_DATA_HOLDOUT = 0.1


class SquadData(LightningDataModule):
    """Prepared on construction, because the model is built from its vocabulary.

    `selection` picks the best checkpoint: the holdout if there is one, otherwise the dev set.
    `base` is the vocabulary of a model that is being fine-tuned.
    """

    def __init__(self, config: Config, window: int, base: Vocabulary | None = None) -> None:
        super().__init__()
        self.config, data = config, config.data
        self.files, self.fingerprint = data_files(config), fingerprint(config)
        corpora = {split: Corpus.read(path) for split, path in self.files.items()}
        self.notes = [
            f"{self.files[split].name}: {note}: {count:,}"
            for split, corpus in corpora.items()
            for note, count in corpus.notes.items()
        ]
        answered = {split: corpus.answered() for split, corpus in corpora.items()}
        for split, indices in answered.items():
            if not len(indices):
                raise QAError(f"{self.files[split]}: no question has an answer")

        corpus, train = corpora["train"], answered["train"]
        holdout = data.holdout or (0 if "dev" in corpora else OWN_DATA_HOLDOUT)
        if holdout:
            train, selection = splits.hold_out(corpus, train, holdout)
        train = self._trainable(corpus, train, window)
        train = splits.sample(train, math.ceil(data.fraction * len(train)))

        vectors = read_vectors(config)
        self.vectors_sha256 = vectors.sha256 if vectors else None
        width = vectors.table.shape[1] if vectors else config.embedding.size
        counts = zip(corpus.words, corpus.count_words(train).tolist(), strict=True)
        self.vocabulary, self.new_rows = (base or Vocabulary([], [], width)).grow(
            {word: n for word, n in counts if n}, vectors, config.embedding.min_count, config.seed
        )
        lookup = self.vocabulary.look_up(corpus.words, vectors)
        questions = partial(Questions, spelling=config.embedding.reads_spelling)
        self.train = questions(corpus, lookup, train)
        self.train.crop(window, config.seed)
        self.train_sample = questions(corpus, lookup, splits.sample(train, data.train_sample))
        self.selection_name = "holdout" if holdout else "dev"
        if not holdout:
            corpus, selection = corpora["dev"], answered["dev"]
            lookup = self.vocabulary.look_up(corpus.words, vectors)
        self.selection = questions(corpus, lookup, selection)
        self.notes += coverage_warning(*self.train.unknown_tokens())

    def _trainable(self, corpus: Corpus, indices: np.ndarray, window: int) -> np.ndarray:
        first, last = corpus.answer[indices].T
        located, fits = first >= 0, last - first < window
        for left_out, why in (
            (~located, "no answer is in the context"),
            (~fits, f"the answer is longer than the window of {window} tokens"),
        ):
            if left_out.any():
                self.notes.append(f"questions left out of training, as {why}: {left_out.sum():,}")
        if not (located & fits).any():
            raise QAError(f"{self.files['train']}: no answer is in its context and fits the window")
        return indices[located & fits]

    def train_dataloader(self) -> DataLoader[Batch]:
        trainer, data = self.trainer, self.config.data
        assert trainer is not None

        def progress() -> tuple[int, int]:
            return trainer.current_epoch, trainer.fit_loop.epoch_loop.batch_progress.current.ready

        shard = trainer.global_rank, trainer.world_size
        sizes = data.batch_size, data.max_tokens
        return self._loader(
            self.train, TrainingBatches(self.train, *sizes, self.config.seed, progress, *shard)
        )

    def val_dataloader(self) -> list[DataLoader[Batch]]:
        trainer, data = self.trainer, self.config.data
        assert trainer is not None
        layout = data.batch_size, data.max_tokens, trainer.global_rank, trainer.world_size
        return [
            self._loader(questions, evaluation_batches(questions, *layout))
            for questions in self.evaluated.values()
        ]

    @property
    def evaluated(self) -> dict[str, Questions]:
        return {self.selection_name: self.selection, "train_sample": self.train_sample}

    def _loader(
        self, questions: Questions, batches: Sampler[np.ndarray] | list[np.ndarray]
    ) -> DataLoader[Batch]:
        # No workers: a batch is a few array look-ups. The private generator keeps the loader
        # from drawing on the model's random state.
        return DataLoader(
            questions,
            sampler=batches,
            batch_size=None,
            collate_fn=_unchanged,
            generator=torch.Generator(),
            pin_memory=self.trainer is not None
            and self.trainer.strategy.root_device.type == "cuda",
        )


def _unchanged(batch: Any) -> Any:
    return batch
