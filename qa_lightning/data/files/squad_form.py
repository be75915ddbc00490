"""Questions in SQuAD's nested form, for `qa check --output`."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from qa_lightning.data.files.examples import Example


def nested(examples: Iterable[Example]) -> dict[str, Any]:
    """An unlabelled question has no answers and is not impossible."""
    articles: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for example in examples:
        starts = example.starts or [example.span[0] if example.span else -1]
        answers = [
            {"text": t, "answer_start": s} for t, s in zip(example.answers, starts, strict=False)
        ]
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
