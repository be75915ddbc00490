"""The end of `make demo`: the new model answers questions that it did not train on."""

import sys

from qa_lightning import Reader

CONTEXT = (
    "The grey otter hid 14 shells near the mill pond on Friday. "
    "On Sunday, the young magpie hid 6 feathers near the hay loft. "
    "Near the orchard, 23 acorns were hidden by the old badger on Monday."
)
QUESTIONS = [
    "Who hid the feathers?",
    "How many shells did the otter hide?",
    "Where did the badger hide the acorns?",
    "When did the magpie hide the feathers?",
]

reader = Reader.load(sys.argv[1])
print(f"\nA paragraph that the model has not seen:\n  {CONTEXT}\n")
for question in QUESTIONS:
    answer = reader.answer(question, CONTEXT)
    print(f"{question}\n  {answer.text} (probability {answer.score:.2f})")
print("\nThat was a demonstration on template sentences. `make train` trains on SQuAD.")
