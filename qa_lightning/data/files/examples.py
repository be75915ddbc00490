"""Questions with their answers placed, from a file or from rows in memory, and back again."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, islice
from os import PathLike
from pathlib import Path
from typing import Any

from msgspec import Struct

from qa_lightning.data.files.bare_offsets import with_texts
from qa_lightning.data.files.columns import TEXTS, ColumnNames, Columns, check_columns
from qa_lightning.data.files.identity import MARKERS, content_id, unmarked
from qa_lightning.data.files.labels import Label
from qa_lightning.data.files.layouts import Layouts, Row
from qa_lightning.data.files.locating import DOUBTS, locate
from qa_lightning.data.files.records import read_records
from qa_lightning.data.notes import Kind, Note, Notes
from qa_lightning.errors import QAError
from qa_lightning.limits import RECORDS

Source = str | PathLike[str] | Iterable[Any]


class Example(Struct, array_like=True, gc=False):
    id: str
    article: str  # what a holdout keeps together
    context: str
    question: str
    answers: list[str]  # empty if it is unanswerable or unlabelled
    span: tuple[int, int] | None  # the characters of the first answer that is in the context
    unanswerable: bool = False
    starts: list[int] | None = None  # of each answer, if there are several; -1 if it is not found
    doubt: str | None = None  # what the user should look at, in its answers
    place: str = ""  # in its file, if it has no id there by which the user could find it

    @property
    def placed_answers(self) -> list[tuple[str, int]]:
        """Each answer with its first character, or -1 if it is not in the context."""
        starts = self.starts or [self.span[0] if self.span else -1]
        return list(zip(self.answers, starts, strict=False))  # it may have no answers


def name_of(source: Source) -> str:
    return str(source) if isinstance(source, str | PathLike) else "rows"


def read_rows(source: Source, columns: Columns, labelled: bool = True) -> list[Row]:
    """Every row, in order. `source` is a path, dicts, a DataFrame or a `datasets.Dataset`."""
    layouts, name = Layouts(columns, labelled), name_of(source)
    limit = RECORDS.value if isinstance(source, str | PathLike) else None
    rows: list[Row] = []
    for place, record in _records(source, columns):
        try:
            rows += islice(
                layouts.rows(record, place), None if limit is None else limit + 1 - len(rows)
            )
        except QAError as error:
            raise QAError(f"{name}: {error}") from error
        except RecursionError:
            raise QAError(f"{name}: {place}: nested too deeply") from None
        if limit is not None and len(rows) > limit:
            raise RECORDS.exceeded(name)
    if rows and not labelled:  # labelled files may share their names, so their callers check
        check_columns(columns.chosen, {name: columns.seen}, TEXTS)
    return with_texts(rows, name)


def _records(source: Source, columns: Columns) -> Iterator[tuple[str, Any]]:
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        return read_records(path, lambda cells: columns.are_among(cells, *columns.needed))
    if hasattr(source, "to_dict") and hasattr(source, "iloc"):  # a DataFrame iterates over names
        source = source.to_dict("records")
    if isinstance(source, Mapping) and hasattr(source, "column_names"):  # a DatasetDict
        raise QAError(f"rows: these are several splits; give one of {', '.join(map(str, source))}")
    if not isinstance(source, Iterable):
        raise QAError(f"rows: expected dicts, a table or a path, not {type(source).__name__}")
    records = [source] if isinstance(source, Mapping) else source
    return ((f"row {n}", record) for n, record in enumerate(records))


def unlabelled_examples(rows: Iterable[Row]) -> list[Example]:
    """One for each row, whatever its id."""
    return [
        Example(row.id or row.place, row.article, unmarked(row.context), row.question, [], None)
        for row in rows
    ]


def read_examples(
    source: Source, names: ColumnNames | Columns = None
) -> tuple[list[Example], Notes]:
    """Every question, and a count of each kind of repair and omission."""
    columns = names if isinstance(names, Columns) else Columns(names)
    return examples_of(read_rows(source, columns), columns, name_of(source))


def examples_of(rows: list[Row], columns: Columns, name: str) -> tuple[list[Example], Notes]:
    notes: Notes = Counter()
    own_ids = {row.id for row in rows}
    notes[Note(Kind.NO_ID)] = sum(not row.id for row in rows)
    rows = _merged(rows, name, notes)
    rows = _without_shared_ids(rows, notes)
    rows = list(_named(rows, own_ids))
    if not rows:
        raise QAError(f"{name}: it holds no questions")
    contexts = {text: unmarked(text) for text in {row.context for row in rows}}
    labels: dict[str, list[Label]] = defaultdict(list)
    answers = [_real_answers(row, notes) for row in rows]
    for row, own in zip(rows, answers, strict=True):
        labels[contexts[row.context]] += own or []
    places = locate(labels)

    def notes_on(label: Label, context: str) -> list[Kind]:
        return [*label.notes, *places[context][label].notes]

    examples = []
    for row, own in zip(rows, answers, strict=True):
        context = contexts[row.context]
        article = context if row.article == row.context else row.article
        found = [(label.text, places[context][label].span) for label in own or []]
        repairs = [(x.text, note) for x in own or [] for note in notes_on(x, context)]
        notes.update(Note(kind) for _, kind in repairs)
        doubt = _doubt(repairs)
        texts = [context[slice(*span)] if span else text for text, span in found]
        first = next((span for _, span in found if span), None)
        starts = [span[0] if span else -1 for _, span in found] if len(found) > 1 else None
        place = row.place if row.id not in own_ids else ""
        asked = row.id, article, context, row.question
        examples.append(Example(*asked, texts, first, own == [], starts, doubt, place))
        if not own:
            notes[Note(Kind.UNLABELLED if own is None else Kind.UNANSWERABLE)] += 1
    if notes[Note(Kind.UNLABELLED)] == len(rows) and not columns.are_among(columns.seen, "answer"):
        explained = Note(Kind.UNLABELLED, f"there is {columns.lacking('answer', columns.seen)}")
        notes[explained] = notes.pop(Note(Kind.UNLABELLED))
    return examples, +notes


def _doubt(repairs: list[tuple[str, Kind]]) -> str | None:
    """Describes the first doubtful answer. Of its notes, the last is the most specific."""
    last_notes = {text: kind for text, kind in repairs if kind in DOUBTS}
    return next((f"{text!r} {DOUBTS[kind]}" for text, kind in last_notes.items()), None)


def _named(rows: Iterable[Row], taken: set[str]) -> Iterator[Row]:
    """Each with an id. A row that repeats another stays a question of its own."""
    copies: Counter[str] = Counter()
    for row in rows:
        if row.id:
            yield row
            continue
        content = content_id(row.question, row.context)
        for n in count(copies[content] + 1):
            if (name := content if n == 1 else f"{content}-{n}") not in taken:
                break
        copies[content] = n
        yield row._replace(id=name)


def _merged(rows: Iterable[Row], source: str, notes: Notes) -> list[Row]:
    """Some files have a row for each annotator. Only an id says that two rows are one question."""
    named: dict[object, Row] = {}
    for number, row in enumerate(rows):
        key = (row.id, row.context) if row.id else number
        if (first := named.setdefault(key, row)) is row:
            continue
        if first.question != row.question:
            cause = f"the id {row.id!r} is already used at {first.place}, for another question"
            raise QAError(f"{source}: {row.place}: {cause}")
        notes[Note(Kind.MERGED)] += 1
        if first.labels is None:
            named[key] = first._replace(labels=row.labels)
        else:
            first.labels.extend(row.labels or [])
    return list(named.values())


def _without_shared_ids(rows: list[Row], notes: Notes) -> list[Row]:
    """A tool that asks the same questions of every document gives each question one id."""
    shared = {name for name, uses in Counter(row.id for row in rows).items() if name and uses > 1}
    notes[Note(Kind.SHARED_ID)] = sum(row.id in shared for row in rows)
    return [row._replace(id="") if row.id in shared else row for row in rows]


def _real_answers(row: Row, notes: Notes) -> list[Label] | None:
    """Empty if the question is unanswerable, and None if it is unlabelled."""
    if not row.labels:
        return row.labels
    written = [label for label in row.labels if label.text.strip()]
    notes[Note(Kind.BLANK)] += len(row.labels) - len(written)
    return [label for label in written if label.text.strip() not in MARKERS] if written else None


def nested(examples: Iterable[Example]) -> dict[str, Any]:
    """In SQuAD's form, where an unlabelled question has no answers and is not impossible."""
    articles: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for example in examples:
        answers = [{"text": text, "answer_start": at} for text, at in example.placed_answers]
        articles[example.article][example.context].append(
            {
                "id": example.id,
                "question": example.question,
                "answers": sorted(answers, key=lambda answer: answer["answer_start"] == -1),
                "is_impossible": example.unanswerable,
            }
        )
    data = [
        {
            # A paragraph without a title is an article of its own, named by its text.
            "title": f"untitled article {n}" if title in paragraphs else title,
            "paragraphs": [{"context": text, "qas": qas} for text, qas in paragraphs.items()],
        }
        for n, (title, paragraphs) in enumerate(articles.items())
    ]
    return {"version": "v2.0", "data": data}
