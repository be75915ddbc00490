"""`qa evaluate`, `qa score` and `qa check`."""

from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import check_output, print_json, printable, remark, remark_on

if TYPE_CHECKING:
    from qa_lightning.data.files.examples import Example

DOUBTS_SHOWN = 30


def evaluate(
    runs: options.Runs,
    data: Annotated[Path | None, Option(help="Default: the first model's dev set.")] = None,
    predictions: Annotated[Path | None, Option(help="Also write the answers here.")] = None,
    unanswerable: options.Unanswerable = None,
    min_score: options.MinScore = None,
    columns: options.ColumnNames = None,
    as_json: options.AsJson = False,
    search: options.SearchName = None,
    max_tokens: options.MaxTokens = None,
    width: options.Width = None,
    vectors: options.VectorFile = None,
    device: options.Device = "cpu",
    plugins: options.Plugins = None,
) -> None:
    """Score a model, or an ensemble, on a data file."""
    from qa_lightning.atomic import write_json
    from qa_lightning.inference.engine import Engine
    from qa_lightning.reporting.systems import questions_for

    options.load_plugins(plugins)
    engine = Engine(runs, search, max_tokens, width, vectors, device, min_score)
    engine.members[0].backend.tune_process()
    scored = unanswerable == "score" if unanswerable else engine.abstains
    data, corpus = questions_for(engine, data, columns, scored)
    if predictions:
        check_output(predictions, [data, *engine.files])
    _remark_on_data(data, corpus.notes, scored)
    found = engine.predictions(corpus)
    remark(engine.fallbacks(corpus))
    if predictions:
        write_json(predictions, found)
    _print_scores(corpus.examples, found, scored, as_json)


def score(
    data: Annotated[Path, Argument(help="The questions, with their answers.")],
    predictions: Annotated[Path, Argument(help="Ids with their answers.")],
    unanswerable: options.Unanswerable = None,
    columns: options.ColumnNames = None,
    as_json: options.AsJson = False,
) -> None:
    """Score any system's predictions as SQuAD's official script does."""
    from qa_lightning.reporting.systems import from_predictions, labelled_corpus
    from qa_lightning.scoring.metrics import scored_ones

    corpus = labelled_corpus(data, columns, scored := unanswerable == "score")
    system = from_predictions(predictions, corpus.examples, data)
    _remark_on_data(data, corpus.notes, scored)
    missing = sum(e.id not in system.predictions for e in scored_ones(system.examples, scored))
    strays = len(system.predictions.keys() - {example.id for example in system.examples})
    if missing:
        remark([f"{predictions}: questions without a prediction, which score 0: {missing:,}"])
    if strays:
        remark([f"{predictions}: ids that are not in {data}, ignored: {strays:,}"])
    _print_scores(system.examples, system.predictions, scored, as_json)


def _remark_on_data(data: Path, notes: dict[str, int], unanswerable: bool) -> None:
    from qa_lightning.data.files.examples import without_unanswerable

    remark_on(data, without_unanswerable(notes) if unanswerable else notes)


def _print_scores(
    examples: list["Example"], predictions: dict[str, str], unanswerable: bool, as_json: bool
) -> None:
    from qa_lightning.scoring import metrics

    scores = metrics.score(examples, predictions, unanswerable)
    if as_json:
        print_json(scores)
    else:
        print(metrics.describe(scores))


def check(
    file: Annotated[Path, Argument(help="A data file.")],
    output: Annotated[
        Path | None, Option(help="Write what was understood, as SQuAD's JSON.")
    ] = None,
    vectors: Annotated[Path | None, Option(help="Default: GloVe 6B, if it is at hand.")] = None,
    columns: options.ColumnNames = None,
    as_json: options.AsJson = False,
) -> None:
    """Show a data file's size, repairs, lengths and vector coverage."""
    from qa_lightning.atomic import write_json
    from qa_lightning.data import public_sets
    from qa_lightning.data.corpus import Corpus
    from qa_lightning.data.files.squad_form import nested
    from qa_lightning.data.summary import summarise
    from qa_lightning.data.vectors.table import Vectors

    if output:
        check_output(output, [file, vectors])
    corpus, member = Corpus.read(file, columns), None
    for name, (_, inside) in public_sets.GLOVE.items():
        if not vectors:
            vectors, member = public_sets.find_glove(name), inside
    summary = summarise(corpus, Vectors.read(vectors, member) if vectors else None)
    if output:
        write_json(output, nested(compress(corpus.examples, corpus.usable)))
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
        print(printable(f"  {each['id']}, {each['question']!r}: {each['cause']}"))
    if (more := len(summary["doubts"]) - DOUBTS_SHOWN) > 0:
        print(f"  and {more:,} more, which --json lists")
    for name, n in summary["tokens"].items():
        print(
            f"{name} tokens: mean {n['mean']:.1f}, 99th percentile {n['p99']:,}, most {n['max']:,}"
        )
    if vectors:
        print(f"{vectors.name} covers {summary['coverage']:.1f}% of tokens")
    else:
        print("Coverage is not measured: GloVe is not at hand. Name a file with --vectors.")
    remark(summary["warnings"])
