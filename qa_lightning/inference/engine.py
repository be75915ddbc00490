"""A trained model, or an ensemble of them, that answers questions."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np

from qa_lightning import __version__
from qa_lightning.cache import digest_of
from qa_lightning.config import Search
from qa_lightning.data.batching import evaluation_batches
from qa_lightning.data.configured_files import own_files
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.columns import ColumnNames, Columns
from qa_lightning.data.files.examples import Example, Source, name_of, read_rows
from qa_lightning.data.files.layouts import Row
from qa_lightning.data.notes import Notes
from qa_lightning.data.text.tokenizer import LONGEST_QUESTION, has_tokens, tokenize
from qa_lightning.documents.collection import Documents
from qa_lightning.documents.long_texts import PASSAGES, Parts, are_of_files, is_long
from qa_lightning.documents.passages import Passage
from qa_lightning.documents.pauses import WithPauses
from qa_lightning.documents.ranking import Ranking, ranking_of
from qa_lightning.errors import MissingVectorsWarning, QAError, one_line
from qa_lightning.inference.answers import check_count, check_probability, without_repeats
from qa_lightning.inference.inspection import Inspection, inspect
from qa_lightning.inference.member import Member
from qa_lightning.inference.questions import Asked, Rows
from qa_lightning.scoring.abstaining import NEVER, Rule, mean_odds, whereabouts
from qa_lightning.scoring.competition import Answer, Reading, compete
from qa_lightning.scoring.search import find_spans

BATCH_SIZE, BATCH_TOKENS = 32, 6400
SECONDS_BEFORE_PROGRESS = 1


class Engine:
    """Answers a whole corpus. Several members multiply their span probabilities."""

    def __init__(
        self,
        runs: Sequence[str | Path],
        *,
        search: str | None = None,
        max_tokens: int | None = None,
        width: int | None = None,
        vectors: str | Path | None = None,
        device: str = "cpu",
        min_score: float | None = None,
        abstain_above: float | None = None,
    ) -> None:
        check_probability("abstain_above", abstain_above)
        check_probability("min_score", min_score)
        self.min_score = min_score
        if not runs:
            raise QAError("name at least one run folder or model file")
        for run in runs:
            if not isinstance(run, str | PathLike):
                raise QAError(f"runs: expected each as a path of its own, not {type(run).__name__}")
        offered = Path(vectors) if vectors else None
        try:
            self.members = [Member(run, offered, device) for run in runs]
        except OSError as error:
            raise QAError(one_line(error)) from error
        # Members point at the same tokens. A newer one differs only on rare characters.
        self.tokenizer = min(member.saved.vocabulary.tokenizer for member in self.members)
        self.subwords = min(
            filter(None, (member.saved.vocabulary.subwords for member in self.members)),
            key=lambda each: each.longest_question,
            default=None,
        )
        tables = (member.saved.vocabulary.subword_table for member in self.members)
        self.table = next(filter(None, tables), None)  # with which a search finds similar words
        configs = [member.saved.config for member in self.members]
        self.abstains = any(config.no_answer for config in configs)
        self.rule = Rule.of(configs) if abstain_above is None else Rule(above=abstain_above)
        self.rule_on_documents = self.rule.on_documents() if abstain_above is None else self.rule
        if abstain_above is not None and not self.abstains:
            raise QAError("abstain_above: the model was not trained to abstain; use min_score")
        self.window = min(member.saved.config.window for member in self.members)
        if offered and not any(member.vector_file == offered for member in self.members):
            cause = "not the vector file that the model was trained with"
            raise QAError(f"{offered}: {cause if offered.is_file() else 'no such file'}")
        if len(runs) > 1 and search == "greedy":
            raise QAError("search=greedy: an ensemble scores whole spans; use global or beam")
        trained = self.members[0].saved.config.search if len(runs) == 1 else Search()
        self.search = _changed(trained, name=search, max_tokens=max_tokens, width=width)
        for member in self.members:
            if member.lacks_vector_file:
                warnings.warn(
                    f"{member.saved.path}: its vector file is not available, so words that it was "
                    "not trained on may have no vector, and answers may differ; name the file "
                    "with --vectors, or vectors= in Python",
                    MissingVectorsWarning,
                    stacklevel=3,
                )

    @property
    def files(self) -> list[Path]:
        """The models, their vector files and the files that they were trained on."""
        found: list[str | Path | None] = []
        for member in self.members:
            found += [member.saved.path, member.vector_file, *own_files(member.saved.config)]
        return [Path(file) for file in found if file]

    def identity(self) -> str:
        """Changes with anything that could change an answer: a model, its vectors or its code."""
        return digest_of(__version__, *(member.identity() for member in self.members))

    def read(
        self, source: Source, names: ColumnNames = None, documents: Documents | None = None
    ) -> Corpus:
        """`documents` take the place of every context, so the questions need none."""
        if documents is None and isinstance(source, str | PathLike):
            return Corpus.read(source, names, self.tokenizer, self.subwords)
        columns = Columns(names, needs_context=documents is None)
        rows = Rows(read_rows(source, columns), columns, documents)
        return rows.labelled(name_of(source), self.tokenizer, self.subwords)

    def one_for_each(
        self, rows: Sequence[Row], columns: Columns, documents: Documents | None = None
    ) -> Corpus:
        return Rows(rows, columns, documents).one_for_each(self.tokenizer, self.subwords)

    def pairs(self, pairs: Sequence[tuple[str, str]], notes: Notes | None = None) -> Corpus:
        """Of questions with their contexts. Without `notes`, an unusable one is an error."""
        for question, context in pairs:
            _check_text("question", question)
            _check_text("context", context)
        examples = [Example("", "", context, question, [], None) for question, context in pairs]
        return Corpus.of(examples, notes, self.tokenizer, self.subwords)

    def answer(
        self,
        corpus: Corpus,
        *,
        top: int = 1,
        distinct: bool = False,
        search: Search | None = None,
        min_score: float | None = None,
        abstain: bool = True,
        rank_empty: bool = False,
    ) -> list[list[Answer]]:
        """Each question's best answers, at most `top`. `distinct` ones do not overlap.

        With `rank_empty`, the empty answer takes its place among the others.
        """
        check_count("top", top)
        threshold, parts = self._threshold(min_score), self._parts(corpus)
        rules = (self._rule(best) if abstain else NEVER for best in parts.passages)
        read = self._read_parts(parts, top, distinct, search or self.search)
        return [
            without_repeats(compete(*found, threshold, rule, rank_empty), top, distinct)
            for found, rule in zip(read, rules, strict=True)
        ]

    def beliefs(self, corpus: Corpus, top: int) -> Iterator[tuple[list[Answer], float | None]]:
        """Each question's likeliest spans, and the probability that it has no answer, if known."""
        parts = self._parts(corpus)
        for readings, priors in self._read_parts(parts, top, False, self.search):
            answers = without_repeats(compete(readings, priors, None, NEVER), top, False)
            none = whereabouts([each.odds for each in readings], priors)[1]
            yield [each for each in answers if each.text], none if self.abstains else None

    def ask(
        self,
        question: str,
        context: str | Documents,
        *,
        top: int = 1,
        distinct: bool = False,
        min_score: float | None = None,
        passages: int | None = None,
    ) -> list[Answer]:
        """Documents and a long text are read in `passages`. So is any text, if that is given."""
        check_count("top", top)
        check_count("passages", PASSAGES if passages is None else passages)
        threshold = self._threshold(min_score)
        if (ranking := self._ranking(context, bool(passages))) is None:
            assert isinstance(context, str)
            corpus = self.pairs([(question, context)])
            return self.answer(corpus, top=top, distinct=distinct, min_score=min_score)[0]
        parts = self._best_passages(ranking, question, passages or PASSAGES)
        (found,) = self._read_parts(parts, top, distinct, self.search)
        answers = compete(*found, threshold, self._rule(parts.passages[0]))
        return without_repeats(answers, top, distinct)

    def inspect(self, question: str, context: str) -> Inspection:
        """Of a long text, it shows the passage in which the model finds its best answer."""
        if len(self.members) > 1:
            raise QAError("an ensemble cannot be inspected; name one of its models")
        self._check_question(question)
        _check_text("context", context)
        if (ranking := self._ranking(context)) is None:
            return inspect(self.members[0], question, context)
        parts = self._best_passages(ranking, question, PASSAGES)
        ((readings, priors),) = self._read_parts(parts, 1, False, self.search)
        best = compete(readings, priors, None, NEVER)[0]
        chosen = max(range(len(readings)), key=lambda n: _holds(readings[n], best))
        passage = parts.passages[0][chosen]
        found = inspect(self.members[0], question, passage.text)
        offsets = [passage.in_document(start, end) for start, end in found.offsets.tolist()]
        return replace(found, offsets=np.array(offsets))

    def _check_question(self, question: str) -> None:
        _check_text("question", question)
        tokenize(question, "the question", LONGEST_QUESTION, self.tokenizer, self.subwords)
        if self.subwords:
            self.subwords.check_question(question)

    def _ranking(self, context: str | Documents, always: bool = False) -> Ranking | None:
        """None for a text that is read whole."""
        if isinstance(context, Documents):
            return context.ranking
        _check_text("context", context)
        if is_long(context, self.window) or (always and has_tokens(context)):
            return ranking_of(context)
        return None

    def _parts(self, corpus: Corpus) -> Parts:
        rows = np.arange(len(corpus.examples))
        documents = corpus.documents if isinstance(corpus, Asked) else {}
        rankings = {key: each.ranking for key, each in documents.items()}
        how = self.tokenizer, self.subwords, self.table
        return Parts.of(corpus, rows, self.window, *how, rankings)

    def _best_passages(self, ranking: Ranking, question: str, count: int) -> Parts:
        self._check_question(question)
        asked = Example("", "", "", question, [], None)
        best = ranking.best(question, count, self.table)
        return Parts.of_passages([asked], [best], self.tokenizer, self.subwords)

    def _read_parts(
        self, parts: Parts, top: int, distinct: bool, search: Search
    ) -> Iterator[tuple[list[Reading], list[float]]]:
        """Each question's readings, and their log-odds before they were read."""
        return parts.by_question(self._read(parts, top, distinct, search))

    def _rule(self, read: Sequence[Passage]) -> Rule:
        return self.rule_on_documents if are_of_files(read) else self.rule

    def _threshold(self, min_score: float | None) -> float | None:
        check_probability("min_score", min_score)
        return self.min_score if min_score is None else min_score

    def _read(self, parts: Parts, top: int, distinct: bool, search: Search) -> list[Reading]:
        corpus = parts.corpus
        if top > 1 and search.name == "greedy":  # which has no second best
            search = msgspec.structs.replace(search, name="global")
        views = [member.questions(corpus) for member in self.members]
        largest = next((view for view in views if view.lookup.subwords), views[0])
        readings = [Reading([], None)] * len(largest)
        size = 1 if any(member.backend.reads_alone for member in self.members) else BATCH_SIZE
        batches = WithPauses(evaluation_batches(largest, size, BATCH_TOKENS))
        for positions in _with_progress(batches):
            pointed = [
                m.backend.point(v[positions]) for m, v in zip(self.members, views, strict=True)
            ]
            best = find_spans(search, pointed, top, distinct, parts.reach(positions))
            spans = (column.tolist() for column in best)
            odds = mean_odds(pointed)
            for row, (n, *found) in enumerate(zip(positions, *spans, strict=True)):
                readings[n] = Reading.of(corpus, n, zip(*found, strict=True), odds[row])
        return readings

    def best_answers(self, corpus: Corpus) -> dict[str, Answer]:
        """By the questions' ids."""
        answers = zip(corpus.examples, self.answer(corpus), strict=True)
        return {example.id: best for example, (best,) in answers}


def _changed(search: Search, **asked: str | int | None) -> Search:
    given = {
        key: value.item() if isinstance(value, np.generic) else value
        for key, value in asked.items()
        if value is not None
    }
    try:
        search = msgspec.convert(msgspec.structs.asdict(search) | given, Search)
    except msgspec.ValidationError as error:
        cause, _, key = str(error).rstrip("`").partition(" - at `$.")
        shown = "search" if key == "name" else f"{key}={given[key]}"
        raise QAError(f"{shown}: {cause}") from error
    if search.name == "greedy" and "max_tokens" in given:
        raise QAError("max_tokens: greedy search has no longest span; use global or beam")
    return search


def _check_text(name: str, text: object) -> None:
    if not isinstance(text, str):
        raise QAError(f"the {name} must be text, not {type(text).__name__}")


def _holds(reading: Reading, answer: Answer) -> bool:
    return any((each.start, each.end) == (answer.start, answer.end) for each in reading.answers)


def _with_progress(batches: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """On a terminal, once the work has taken a moment."""
    if len(batches) < 2 or not sys.stderr.isatty():
        yield from batches
        return
    from tqdm import tqdm

    total = sum(map(len, batches))
    with tqdm(total=total, unit=" questions", leave=False, delay=SECONDS_BEFORE_PROGRESS) as bar:
        for batch in batches:
            yield batch
            bar.update(len(batch))
