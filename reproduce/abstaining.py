"""`python -m reproduce.abstaining RUN`: what each `abstain_above` costs, and what it declines."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qa_lightning.data import public_sets, splits
from qa_lightning.data.configured_files import split_files
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.columns import Columns
from qa_lightning.data.files.examples import Example, read_rows
from qa_lightning.documents.collection import Documents
from qa_lightning.errors import QAError, one_line_errors
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.evaluation import dev_file
from qa_lightning.reporting.tables import Table
from qa_lightning.scoring.abstaining import NEVER, Rule
from qa_lightning.scoring.competition import NO_ANSWER
from qa_lightning.scoring.metrics import score
from reproduce.readers import AMAZON

FILE = "abstaining.json"
THRESHOLDS = [n / 1000 for n in (500, 600, *range(700, 900, 20), *range(900, 1000, 5))]
Figures = dict[str, float | None]


@dataclass
class Beliefs:
    """What a model makes of some questions, before a rule decides whether it answers them."""

    examples: Sequence[Example]
    texts: list[str]
    probabilities: list[tuple[float, float]]  # of the best span, and of no answer

    @classmethod
    def of(
        cls, engine: Engine, examples: Sequence[Example], contexts: Sequence[str | Documents]
    ) -> "Beliefs":
        asked = zip(examples, contexts, strict=True)
        rows, columns = [{"question": e.question, "context": c} for e, c in asked], Columns(None)
        corpus = engine.one_for_each(read_rows(rows, columns, labelled=False), columns)
        found = [([*best, NO_ANSWER][0], none or 0.0) for best, none in engine.beliefs(corpus, 1)]
        return cls(examples, [x.text for x, _ in found], [(x.score, none) for x, none in found])

    def declined(self, rule: Rule) -> float:
        """In percent."""
        return 100 * float(np.mean([rule.abstains(*each) for each in self.probabilities]))

    def f1(self, rule: Rule) -> float:
        said = zip(self.examples, self.texts, self.probabilities, strict=True)
        predictions = {e.id: "" if rule.abstains(*each) else text for e, text, each in said}
        return score(self.examples, predictions, "score")["f1"]


def on_their_own_paragraphs(engine: Engine, examples: Sequence[Example]) -> Beliefs:
    return Beliefs.of(engine, examples, [e.context for e in examples])


def on_other_articles(engine: Engine, examples: Sequence[Example]) -> Beliefs:
    """Each question is asked of a random paragraph of another article."""
    articles = np.array([e.article for e in examples])
    others = {name: np.flatnonzero(articles != name) for name in set(articles)}
    if len(others) < 2:
        raise QAError("the questions must come from at least two articles")
    random = np.random.default_rng(0)
    contexts = [examples[random.choice(others[e.article])].context for e in examples]
    return Beliefs.of(engine, examples, contexts)


def on_the_reviews(engine: Engine) -> Beliefs | None:
    path = public_sets.find(AMAZON)
    return on_their_own_paragraphs(engine, answerable_in(path)) if path else None


def answerable_in(path: Path) -> list[Example]:
    return [example for example in Corpus.read(path).examples if example.answers]


def measure(engine: Engine) -> Figures:
    """For a record: on the dev set and the reviews, under the model's own rule."""
    examples = answerable_in(dev_file(engine))
    dev, reviews = on_their_own_paragraphs(engine, examples), on_the_reviews(engine)
    return {
        "format_version": 1,
        "dev_f1": dev.f1(engine.rule),
        "dev_f1_never_abstaining": dev.f1(NEVER),
        "amazon_f1": reviews.f1(engine.rule) if reviews else None,
        "amazon_f1_never_abstaining": reviews.f1(NEVER) if reviews else None,
        "unrelated_declined": on_other_articles(engine, examples).declined(engine.rule),
    }


def with_and_without(x: Mapping[str, float | None], key: str) -> str:
    """An F1, and in brackets the F1 when the model never abstains."""
    return "" if x.get(key) is None else f"{x[key]:.1f} ({x[f'{key}_never_abstaining']:.1f})"


def rows(x: Figures) -> dict[str, str]:
    return {
        "F1 on the right paragraph": with_and_without(x, "dev_f1"),
        "F1 on the Amazon reviews": with_and_without(x, "amazon_f1"),
        "Declined on a random paragraph of another article": f"{x['unrelated_declined']:.1f}%",
    }


def held_out(engine: Engine) -> tuple[list[Example], list[Example]]:
    """The training file's questions that the model was trained on, and those that it was not."""
    saved = engine.members[0].saved
    if not (engine.abstains and saved.config.data.holdout):
        raise QAError(f"{saved.path}: it must be trained to abstain, and with data.holdout")
    corpus = Corpus.read(split_files(saved.config, "train")[0])
    trained, held = splits.hold_out(
        corpus, np.flatnonzero(corpus.usable), saved.config.data.holdout
    )
    return [corpus.examples[n] for n in trained], [corpus.examples[n] for n in held]


def thresholds(engine: Engine) -> Table:
    """For choosing one: on the run's holdout, so that no test set plays a part."""
    _, examples = held_out(engine)
    unrelated, own = on_other_articles(engine, examples), on_their_own_paragraphs(engine, examples)
    rows = [
        [f"{rule.above:g}", f"{unrelated.declined(rule):.1f}%", f"{own.f1(rule):.2f}"]
        for rule in (Rule(above=above) for above in (*THRESHOLDS, 1))
    ]
    return Table(["abstain_above", "Unrelated declined", "F1 on the holdout"], rows)


def main(given: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m reproduce.abstaining", description=__doc__)
    parser.add_argument("run", help="a run folder or a model file")
    with one_line_errors():
        print(thresholds(Engine([parser.parse_args(given).run])).plain())


if __name__ == "__main__":
    main()
