"""Rows whose questions are asked of documents: of those that are given, or of a row's own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike

from msgspec.structs import replace

from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.columns import Columns
from qa_lightning.data.files.examples import Example, examples_of, unlabelled_examples
from qa_lightning.data.files.identity import unmarked
from qa_lightning.data.files.layouts import Row
from qa_lightning.data.notes import Kind, Notes, of_kinds
from qa_lightning.data.text.subwords import Subwords
from qa_lightning.documents.collection import Documents
from qa_lightning.errors import QAError

# The other notes say how an answer was placed in its context.
_WITHOUT_A_CONTEXT = Kind.UNANSWERABLE, Kind.UNLABELLED, Kind.SHARED_ID, Kind.MERGED, Kind.BLANK


@dataclass
class Asked(Corpus):
    """A corpus in which some contexts are only keys of `documents`."""

    documents: Mapping[str, Documents] = field(default_factory=dict)


class Rows:
    def __init__(self, rows: Sequence[Row], columns: Columns, documents: Documents | None) -> None:
        if not isinstance(documents, Documents | None):
            raise QAError(f"documents: expected Documents, not {type(documents).__name__}")
        self._rows, self._columns = rows, columns
        self._documents = {  # by the contexts that they replace
            unmarked(row.context): found
            for row in rows
            if (found := self._own(row) if documents is None else documents) is not None
        }

    def one_for_each(self, version: int, subwords: Subwords | None) -> Asked:
        return self._corpus(unlabelled_examples(self._rows), Counter(), version, subwords)

    def labelled(self, name: str, version: int, subwords: Subwords | None) -> Asked:
        rows = [x._replace(labels=[]) if self._has_no_answer(x) else x for x in self._rows]
        examples, notes = examples_of(rows, self._columns, name)
        notes = of_kinds(notes, *_WITHOUT_A_CONTEXT) if self._documents else notes
        corpus = self._corpus(examples, notes, version, subwords)
        corpus.fields = list(map(str, self._columns.seen))
        corpus.check_some_usable(name)
        return corpus

    def _own(self, row: Row) -> Documents | None:
        context = self._columns.get(row.cells, "context", row.place)
        if isinstance(context, Documents):
            return context
        if isinstance(context, PathLike) or type(context).__repr__ is object.__repr__:
            kind = type(context).__name__
            raise QAError(f"{row.place}: context: expected text or Documents, not {kind}")
        return None

    def _has_no_answer(self, row: Row) -> bool:
        """With documents, an empty answer says so, unless `is_impossible` says otherwise."""
        columns, roles = self._columns, ("answer", "is_impossible")
        return (
            unmarked(row.context) in self._documents
            and row.labels is None
            and columns.are_among(row.cells, "answer")
            and all(columns.get(row.cells, role, row.place) is None for role in roles)
        )

    def _corpus(
        self, examples: list[Example], notes: Notes, version: int, subwords: Subwords | None
    ) -> Asked:
        keys = {context: f"documents {id(each)}" for context, each in self._documents.items()}
        examples = [
            replace(x, context=keys[x.context], span=None, starts=None) if x.context in keys else x
            for x in examples
        ]
        corpus = Asked.of(examples, notes, version, subwords)
        corpus.documents = {keys[context]: each for context, each in self._documents.items()}
        return corpus
