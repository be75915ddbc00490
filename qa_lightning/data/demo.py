"""A small sample in SQuAD's form, written from templates, for `make demo` and the tests."""

import json
import random
from pathlib import Path
from typing import Any

from qa_lightning.cache import cached, digest_of

ANIMALS = ["fox", "otter", "badger", "heron", "rabbit", "magpie", "beaver", "owl", "mole", "crow"]
COLOURS = ["red", "grey", "brown", "young", "old", "small"]
THINGS = ["apples", "acorns", "berries", "shells", "feathers", "pebbles", "twigs", "seeds"]
PLACES = ["the old barn", "the hollow oak", "the mill pond", "the north field", "the orchard"]
PLACES += ["the stone bridge", "the river bank", "the hay loft", "the quarry"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
SENTENCES = [
    "The {who} hid {count} {thing} near {where} on {when}.",
    "On {when}, the {who} hid {count} {thing} near {where}.",
    "Near {where}, {count} {thing} were hidden by the {who} on {when}.",
]
QUESTIONS = {
    "who": "Who hid the {thing}?",
    "count": "How many {thing} did the {animal} hide?",
    "where": "Where did the {animal} hide the {thing}?",
    "when": "When did the {animal} hide the {thing}?",
}


def sample(name: str, paragraphs: int) -> dict[str, Any]:
    """Each name gives other paragraphs, and always the same ones."""
    draw = random.Random(name)
    articles = []
    for number in range(paragraphs):
        context = ""
        asked: list[dict[str, Any]] = []
        facts = draw.randint(2, 4)
        animals, things = draw.sample(ANIMALS, facts), draw.sample(THINGS, facts)
        for animal, thing in zip(animals, things, strict=True):
            fact = {
                "who": f"{draw.choice(COLOURS)} {animal}",
                "count": str(draw.randint(2, 30)),
                "where": draw.choice(PLACES),
                "when": draw.choice(DAYS),
            }
            sentence = draw.choice(SENTENCES).format(thing=thing, **fact)
            for slot in draw.sample(list(QUESTIONS), 2):
                start = len(context) + sentence.index(fact[slot])
                question = QUESTIONS[slot].format(animal=animal, thing=thing)
                answers = [{"text": fact[slot], "answer_start": start}]
                key = f"{name}-{number}-{len(asked)}"
                asked.append({"id": key, "question": question, "answers": answers})
            context += sentence + " "
        paragraph = {"context": context.strip(), "qas": asked}
        articles.append({"title": f"{name}-{number}", "paragraphs": [paragraph]})
    return {"version": "1.1", "data": articles}


def demo_file(split: str) -> Path:
    text = json.dumps(sample(split, 1500 if split == "train" else 60)).encode()
    return cached(f"demo/{digest_of(text)[:16]}/{split}.json", lambda file: file.write(text))
