"""The LightningDataModule: from a config to the loaders."""

import math
from functools import partial
from itertools import chain, compress

import numpy as np
import torch
from lightning import LightningDataModule

from qa_lightning import seams
from qa_lightning.batch import Batch
from qa_lightning.config import Config
from qa_lightning.data import splits
from qa_lightning.data.batching import TrainingBatches, evaluation_batches
from qa_lightning.data.configured_files import (
    checksums,
    data_files,
    fingerprint,
    is_stock,
    names_of,
    read_vectors,
)
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.distractors import find_distractors, with_retrieved, with_unrelated
from qa_lightning.data.files.examples import Example
from qa_lightning.data.informal import with_informal_questions
from qa_lightning.data.notes import Kind, of_kinds, sentences
from qa_lightning.data.splits import joined
from qa_lightning.data.summary import coverage_warning, long_answers
from qa_lightning.data.text import tokenizer
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.errors import QAError
from qa_lightning.scoring.unanswerable import check_scorable, choose, is_scored, notes_under
from qa_lightning.training.evaluation import AsRead
from qa_lightning.training.loader import Loader


class SquadData(LightningDataModule):
    """Prepared on construction, because the model is built from its vocabulary.

    `selection` picks the best checkpoint: the holdout if there is one, otherwise the dev set.
    `base` is the vocabulary of a model that is being fine-tuned, or of a transformer.
    """

    def __init__(
        self,
        config: Config,
        window: int,
        spelling: bool = False,
        base: Vocabulary | None = None,
        teacher: "seams.Teacher | None" = None,
    ) -> None:
        super().__init__()
        self.config, data = config, config.data
        self.resume_at = (0, 0)  # an epoch, and how many of its batches a checkpoint had done
        self.files, self.fingerprint = data_files(config), fingerprint(config)
        self.notes: list[str] = []
        self.teacher_fingerprint = teacher.fingerprint if teacher else None
        self.checksums = checksums(config)
        if teacher:
            self.checksums["loss.teacher"] = [teacher.fingerprint]
        self._has_teacher = teacher is not None
        corpora = {split: self._read(split, base) for split in self.files}
        read = zip(chain(*self.files.values()), chain(*corpora.values()), strict=True)
        self.fields = {path: each.fields for path, each in read}

        corpus = joined(corpora["train"])
        train, labelled, selection = self._divide(corpus, data.held_out, window)
        corpus = with_informal_questions(corpus, train, data.informal)

        vectors = read_vectors(config)
        self.vectors_sha256 = vectors.sha256 if vectors else None
        self.notes += vectors.notes if vectors else []
        width = vectors.table.shape[1] if vectors else config.embedding.size
        counts = dict(zip(corpus.words, corpus.count_words(train).tolist(), strict=True))
        if base and base.subword_table and not config.embedding.tune:
            counts = {}  # a word needs a row of its own only to be trained
        self.vocabulary, self.new_rows = (base or Vocabulary([], [], width)).grow(
            {word: n for word, n in counts.items() if n},
            vectors,
            config.embedding.min_count,
            config.seed,
            own=not is_stock(config, "train"),
        )
        lookup = self.vocabulary.look_up(corpus.words, vectors)
        questions = partial(Questions, spelling=spelling)
        self.train = questions(corpus, lookup, train)
        self._extend_training(window, teacher)
        self.train_questions = int((~self.train.distracted).sum())
        self.train.crop(window, config.seed)
        # What the training batches are taken from.
        self.trained = (
            self.train.with_excerpts(data.excerpt_tokens, config.seed)
            if data.excerpts
            else self.train
        )
        self.weights = self._weights([len(each.examples) for each in corpora["train"]])
        scored = train[np.isin(train, labelled)]
        if not len(scored):
            raise QAError(f"data.fraction={data.fraction}: leaves no question that has an answer")
        self.train_sample = questions(corpus, lookup, splits.sample(scored, data.train_sample))
        self.selection_name = data.selection
        if not data.held_out:
            (corpus,) = corpora.pop("dev")
            selection = self._scored(corpus)
            lookup = self.vocabulary.look_up(corpus.words, vectors)
        self.selection = questions(corpus, lookup, selection)
        self._as_read = {
            each: AsRead.of(each, config.window, self.vocabulary, vectors)
            for each in (self.selection, self.train_sample)
        }
        self.scored_at_the_end: dict[str, AsRead] = {}
        for split, corpus in self._other_splits(corpora):
            whole = questions(corpus, self.vocabulary.look_up(corpus.words, vectors))
            self.scored_at_the_end[split] = AsRead.of(
                whole, config.window, self.vocabulary, vectors
            )
        if not self.vocabulary.subwords:
            self.notes += coverage_warning(*self.train.unknown_tokens())

    def _other_splits(self, corpora: dict[str, list[Corpus]]) -> list[tuple[str, Corpus]]:
        """The dev set if it picks no checkpoint, and `test` or, of several, each `test/NAME`."""
        names = [f"test/{name}" for name in names_of(self.files.get("test", []))]
        tests = zip(["test"] if len(names) == 1 else names, corpora.get("test", []), strict=True)
        return [*(("dev", corpus) for corpus in corpora.get("dev", [])), *tests]

    def _divide(
        self, corpus: Corpus, holdout: float, window: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The questions to train on, all that have a label to train on, and the holdout."""
        if self._has_teacher:  # one file may be all unlabelled, but the scores need some answers
            usable = compress(corpus.examples, corpus.usable)
            check_scorable(self.files["train"][0], usable, corpus.notes, "skip")
        labelled, held_out = self._scored(corpus), np.zeros(0, int)
        labelled = labelled[corpus.usable[labelled]]
        if holdout:
            labelled, held_out = splits.hold_out(corpus, labelled, holdout)
        train = labelled = self._trainable(corpus, labelled, window)
        if self._has_teacher:
            train = np.union1d(labelled, _unlabelled(corpus, held_out))
        count = math.ceil(self.config.data.fraction * len(train))
        return splits.sample(train, count), labelled, held_out

    def _extend_training(self, window: int, teacher: "seams.Teacher | None") -> None:
        """Add the wrong paragraphs, and then what a teacher makes of every example."""
        train, data = self.train, self.config.data
        if count := math.ceil(data.distractors):
            pairs = find_distractors(train.corpus, train.indices, count)
            pairs = with_retrieved(train.corpus, pairs, data.retrieved)
            train.add_distractors(with_unrelated(train.corpus, pairs, data.unrelated))
            self.notes.append(f"wrong paragraphs, added as unanswerable examples: {len(pairs):,}")
        if not teacher:
            return
        train.learn_from(teacher.consult(train), window, self.config.no_answer)
        if count := sum(map(_is_unlabelled, compress(train.examples, ~train.distracted))):
            self.notes.append(f"unlabelled questions, trained on the teacher's answers: {count:,}")

    def _weights(self, file_sizes: list[int]) -> np.ndarray | None:
        """How many times an epoch uses each training example. None means once each."""
        data = self.config.data
        if not data.weights and data.distractors % 1 == 0:
            return None
        weights = np.repeat(data.weights or [1] * len(file_sizes), file_sizes).astype(float)
        weights = weights[self.train.indices]
        if data.distractors:
            weights[self.train.distracted] *= data.distractors / math.ceil(data.distractors)
        return weights

    def _read(self, split: str, base: Vocabulary | None) -> list[Corpus]:
        files, taught = self.files[split], split == "train" and self._has_teacher
        version, subwords = (base.tokenizer, base.subwords) if base else (tokenizer.VERSION, None)
        corpora = [Corpus.read(path, self.config.data.columns, version, subwords) for path in files]
        for path, name, corpus in zip(files, names_of(files), corpora, strict=True):
            notes = notes_under(corpus.notes, choose(can_abstain=self.config.no_answer))
            if taught:
                notes = notes - of_kinds(notes, Kind.UNLABELLED)
            else:  # even a model that abstains needs some questions that have an answer
                check_scorable(path, compress(corpus.examples, corpus.usable), notes, "skip")
            notes = notes + long_answers(corpus, self.config.search)
            self.notes += [f"{name}: {sentence}" for sentence in sentences(notes)]
        return corpora

    def _scored(self, corpus: Corpus) -> np.ndarray:
        unanswerable = choose(can_abstain=self.config.no_answer)
        return np.flatnonzero([is_scored(example, unanswerable) for example in corpus.examples])

    def _trainable(self, corpus: Corpus, indices: np.ndarray, window: int) -> np.ndarray:
        first, last = corpus.answer[indices].T
        located, fits = (first >= 0) | corpus.unanswerable(indices), last - first < window
        for left_out, why in (
            (~located, "no answer is in the context"),
            (~fits, f"the answer is longer than the window of {window} tokens"),
        ):
            if left_out.any():
                self.notes.append(f"questions left out of training, as {why}: {left_out.sum():,}")
        if not (located & fits).any():
            files = ", ".join(map(str, self.files["train"]))
            raise QAError(f"{files}: no answer is in its context and fits the window")
        return indices[located & fits]

    def train_dataloader(self) -> Loader:
        trainer, order = self.trainer, self._training_order()

        def rest_of_epoch() -> list[np.ndarray]:
            epoch = trainer.current_epoch if trainer else 0
            done = self.resume_at[1] if self.resume_at[0] == epoch else 0
            batches = order.epoch(0 if self._overfitting else epoch)
            cut = self._batches_of_excerpts(epoch)
            return [*(each + len(self.train) for each in batches[:cut]), *batches[cut:]][done:]

        return Loader(self.trained, len(order), rest_of_epoch, self._device)

    def _batches_of_excerpts(self, epoch: int) -> int:
        """How many of that epoch's first batches have cut contexts."""
        if not (self.config.data.excerpts and (trainer := self.trainer)):
            return 0
        in_all = trainer.estimated_stepping_batches * trainer.accumulate_grad_batches
        before = epoch * trainer.num_training_batches
        return max(0, round(self.config.data.excerpts * in_all - before))

    def val_dataloader(self) -> list[Loader]:
        layout = self.config.data.batch_size, self.config.data.max_tokens, *self._shard
        loaders = []
        for read in self.evaluated.values():
            questions = read.rows
            trained = questions is self.train
            batches = (
                self._training_order().epoch(0)
                if trained
                else evaluation_batches(questions, *layout)
            )
            loaders.append(Loader(questions, len(batches), batches.copy, self._device))
        return loaders

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, _: int) -> Batch:
        """The loaders have sent it already, and Lightning would visit each number in it."""
        return batch if batch.examples.device == device else batch.map(lambda x: x.to(device))

    @property
    def evaluated(self) -> dict[str, AsRead]:
        """Under Lightning's `overfit_batches`, the training sample is the batches being fitted."""
        sample = (
            AsRead(self.train, self.train)
            if self._overfitting
            else self._as_read[self.train_sample]
        )
        return {self.selection_name: self._as_read[self.selection], "train_sample": sample}

    def _training_order(self) -> TrainingBatches:
        data, seed = self.config.data, self.config.seed
        sizes = data.batch_size, data.max_tokens
        return TrainingBatches(self.train, *sizes, seed, *self._shard, weights=self.weights)

    @property
    def _shard(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    @property
    def _overfitting(self) -> bool:
        return bool(getattr(self.trainer, "overfit_batches", 0))

    @property
    def _device(self) -> torch.device:
        return self.trainer.strategy.root_device if self.trainer else torch.device("cpu")


def _is_unlabelled(example: Example) -> bool:
    return not example.answers and not example.unanswerable


def _unlabelled(corpus: Corpus, held_out: np.ndarray) -> np.ndarray:
    """Those that a teacher can label, other than the ones about an article of the holdout."""
    articles = {corpus.examples[n].article for n in held_out.tolist()}
    wanted = [_is_unlabelled(e) and e.article not in articles for e in corpus.examples]
    return np.flatnonzero(wanted & corpus.usable)
