"""The arguments and results of Transformers' `question-answering` pipeline."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from qa_lightning.errors import QAError
from qa_lightning.inference.answers import check_count
from qa_lightning.inference.engine import Engine

# Windows and batches are the reader's own, and answers are whole words.
IGNORED = {
    *("doc_stride", "max_seq_len", "max_question_len", "align_to_words", "padding"),
    *("batch_size", "num_workers"),
}


def call(
    engine: Engine,
    *inputs: Any,
    question: Any = None,
    context: Any = None,
    top_k: int | None = None,
    max_answer_len: int | None = None,
    handle_impossible_answer: bool = False,
    **others: Any,
) -> Any:
    """A dict for each answer, in a list if there are several, and a list for several questions."""
    if "inputs" in others:
        inputs += (others.pop("inputs"),)
    if unknown := others.keys() - IGNORED:
        raise QAError(f"{min(unknown)}: there is no such argument")
    top_k = 1 if top_k is None else top_k
    check_count("top_k", top_k)
    search = engine.search
    if max_answer_len is not None:
        check_count("max_answer_len", max_answer_len)
        name = "global" if search.name == "greedy" else search.name
        search = msgspec.structs.replace(search, name=name, max_tokens=int(max_answer_len))
    pairs = _pairs(inputs, question, context)
    if not all(isinstance(text, str) for pair in pairs for text in pair):
        raise QAError("each question and each context must be text")
    found = [
        [{"score": a.score, "start": a.start, "end": a.end, "answer": a.text} for a in answers]
        for answers in engine.answer(
            engine.pairs(pairs),
            top=top_k,
            search=search,
            abstain=handle_impossible_answer,
            rank_empty=True,
        )
    ]
    results = [answers[0] if len(answers) == 1 else answers for answers in found]
    return results[0] if len(results) == 1 else results


def _pairs(inputs: tuple[Any, ...], question: Any, context: Any) -> list[tuple[Any, Any]]:
    if len(inputs) == 2 and not isinstance(inputs[0], Mapping):
        question, context = inputs
    elif inputs:
        several = len(inputs) == 1 and _is_many(inputs[0]) and not isinstance(inputs[0], Mapping)
        records = list(inputs[0] if several else inputs)
        if not all(isinstance(each, Mapping) for each in records):
            raise QAError("expected question= and context=, or dicts with those two keys")
        return [pair for r in records for pair in _pairs((), r.get("question"), r.get("context"))]
    questions = list(question) if _is_many(question) else [question]
    contexts = list(context) if _is_many(context) else [context] * len(questions)
    if len(questions) != len(contexts):
        raise QAError(f"there are {len(questions)} questions but {len(contexts)} contexts")
    return list(zip(questions, contexts, strict=True))


def _is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)
