"""`qa evaluate`, `qa score` and `qa check`."""

from dataclasses import asdict
from itertools import compress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import print_json, printable, remark, remark_on
from qa_lightning.cli.outputs import Force, Output
from qa_lightning.errors import QAError

DOUBTS_SHOWN = 30


@options.with_a_model
def evaluate(
    load: options.Load,
    data: Annotated[
        list[str] | None,
        Option(
            metavar="PATH",
            help="It can be repeated. The default is the first model's dev set.",
        ),
    ] = None,
    documents: options.DocumentPaths = None,
    predictions: Annotated[
        Path | None, Option(help="Also write the answers to this .json file.")
    ] = None,
    unanswerable: options.Unanswerable = None,
    columns: options.ColumnNames = None,
    as_json: options.AsJson = False,
    force: Force = False,
) -> None:
    """Measure exact match (EM) and F1 of a model or an ensemble on data files.

    With --documents, the questions need no contexts, and an empty answer means that there is none.
    """
    from qa_lightning.inference import evaluation
    from qa_lightning.scoring.metrics import describe

    files = {name: Path(name) for name in data or []}
    if predictions and len(files) > 1:
        raise QAError("--predictions: holds the answers to one file; give one --data with it")
    if documents and not files:
        raise QAError("--documents: name the questions to ask of them with --data")
    output = predictions and Output(predictions, "answers", [".json"], force, files.values())
    engine = load()
    engine.members[0].backend.tune_process()
    if output:
        output.check_not_among(engine.files)
    read = options.read_documents(documents) if documents else None
    found = evaluation.evaluate_each(engine, list(files.values()), columns, unanswerable, read)
    scores = {}
    for name, evaluated in zip(files or [str(evaluation.dev_file(engine))], found, strict=True):
        remark_on(name, evaluated.notes)
        if output and documents:  # the official form has no room for an answer's file
            output.write_json({key: [asdict(best)] for key, best in evaluated.answers.items()})
        elif output:
            output.write_json(evaluated.predictions)
        scores[name] = evaluated.scores
    if len(data or []) < 2:
        _print_scores(scores.popitem()[1], as_json)
    elif as_json:
        print_json(scores)
    else:
        for name, each in scores.items():
            print(printable(f"{name}: {describe(each)}"))


def score(
    data: Annotated[Path, Argument(help="The questions, with their answers.")],
    predictions: Annotated[Path, Argument(help="The predictions, with ids or questions.")],
    unanswerable: options.Unanswerable = None,
    columns: options.ColumnNames = None,
    as_json: options.AsJson = False,
) -> None:
    """Score any system's predictions as SQuAD's official script does."""
    from qa_lightning.data.corpus import Corpus
    from qa_lightning.data.files.columns import check_columns
    from qa_lightning.data.files.sheets import is_retyped
    from qa_lightning.scoring import metrics
    from qa_lightning.scoring.unanswerable import check_scorable, choose, is_scored, notes_under
    from qa_lightning.storage.predictions import check_some_match, read_predictions

    unanswerable, corpus = choose(unanswerable, can_abstain=False), Corpus.read(data, columns)
    check_columns(columns, {data: corpus.fields})
    check_scorable(data, corpus.examples, corpus.notes, unanswerable)
    said = read_predictions(predictions, corpus.examples, columns)
    check_some_match(predictions, said, corpus.examples, data)
    remark_on(data, notes_under(corpus.notes, unanswerable))
    if missing := sum(e.id not in said for e in corpus.examples if is_scored(e, unanswerable)):
        remark([f"{predictions}: questions without a prediction, which score 0: {missing:,}"])
    if strays := len(said.keys() - {example.id for example in corpus.examples}):
        remark([f"{predictions}: questions that are not in {data}, ignored: {strays:,}"])
    answers = ((said.get(example.id, ""), example.context) for example in corpus.examples)
    if retyped := [x for x, context in answers if is_retyped(x, context)]:
        kind = f"predictions that a spreadsheet seems to have retyped, such as {retyped[0]!r}"
        remark([f"{predictions}: {kind}: {len(retyped):,}"])
    _print_scores(metrics.score(corpus.examples, said, unanswerable), as_json)


def _print_scores(scores: dict[str, float], as_json: bool) -> None:
    from qa_lightning.scoring.metrics import describe

    if as_json:
        print_json(scores)
    else:
        print(describe(scores))


def check(
    file: Annotated[Path, Argument(help="A file of questions.")],
    output: Annotated[
        Path | None, Option(help="Write what was understood, as SQuAD's JSON.")
    ] = None,
    vectors: Annotated[
        Path | None, Option(help="A vector file. The default is GloVe, if available.")
    ] = None,
    columns: options.ColumnNames = None,
    as_json: options.AsJson = False,
    force: Force = False,
) -> None:
    """Show a data file's size, repairs, lengths and vector coverage."""
    from qa_lightning.data import public_sets
    from qa_lightning.data.corpus import Corpus
    from qa_lightning.data.files.columns import check_columns
    from qa_lightning.data.files.examples import nested
    from qa_lightning.data.summary import summarise
    from qa_lightning.data.vectors.table import Vectors

    cleaned = output and Output(output, "questions", [".json"], force, [file, vectors])
    corpus, member = Corpus.read(file, columns), None
    check_columns(columns, {file: corpus.fields})
    for name, (_, inside) in public_sets.GLOVE.items():
        if not vectors:
            vectors, member = public_sets.find_glove(name), inside
    summary = summarise(corpus, Vectors.read(vectors, member) if vectors else None)
    if cleaned:
        cleaned.write_json(nested(compress(corpus.examples, corpus.usable)))
        remark([f"Wrote {output}"])
    if as_json:
        print_json(summary)
        return
    print(
        ", ".join(f"{name}: {summary[name]:,}" for name in ("questions", "paragraphs", "articles"))
    )
    repairs = [printable(f"{note}: {count:,}") for note, count in summary["repairs"].items()]
    print(*repairs or ["Nothing to repair or leave out."], sep="\n")
    for each in summary["doubts"][:DOUBTS_SHOWN]:
        print(printable(f"  {each['place'] or each['id']}, {each['question']!r}: {each['cause']}"))
    if (more := len(summary["doubts"]) - DOUBTS_SHOWN) > 0:
        print(f"  and {more:,} more, which --json lists")
    for name, n in summary["tokens"].items():
        print(
            f"{name} tokens: mean {n['mean']:.1f}, 99th percentile {n['p99']:,}, most {n['max']:,}"
        )
    if vectors:
        print(f"{vectors.name} covers {summary['coverage']:.1f}% of tokens")
    else:
        print("Coverage is not measured: GloVe is not available. Name a file with --vectors.")
    remark(summary["warnings"])


COMMANDS = [evaluate, score, check]
