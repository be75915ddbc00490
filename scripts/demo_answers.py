"""The end of `make demo`: the new model answers, and then the built-in reader does."""

import sys
import textwrap

from qa_lightning import Reader

TEMPLATES = (
    "The grey otter hid 14 shells near the mill pond on Friday. "
    "On Sunday, the young magpie hid 6 feathers near the hay loft. "
    "Near the orchard, 23 acorns were hidden by the old badger on Monday."
)
ABOUT_TEMPLATES = [
    "Who hid the feathers?",
    "How many shells did the otter hide?",
    "Where did the badger hide the acorns?",
    "When did the magpie hide the feathers?",
]
VOYAGER = (
    "NASA launched Voyager 1 from Cape Canaveral on September 5, 1977. The probe flew past "
    "Jupiter in 1979 and Saturn in 1980, and in August 2012 it became the first spacecraft to "
    "enter interstellar space. It draws its power from the decay of plutonium. On board is a "
    "gold-plated record of sounds and pictures from Earth, which were chosen by a committee that "
    "Carl Sagan chaired."
)
ABOUT_VOYAGER = [
    "Where was Voyager 1 launched from?",
    "When did the probe reach interstellar space?",
    "What powers the spacecraft?",
    "Who chaired the committee that chose the sounds?",
    "Which team won the 1998 World Cup?",
]


def show(heading: str, reader: Reader, context: str, questions: list[str]) -> None:
    print(
        f"\n{heading}\n{textwrap.fill(context, 90, initial_indent='  ', subsequent_indent='  ')}\n"
    )
    for question in questions:
        answer = reader.answer(question, context)
        print(f"{question}\n  {answer.text or 'No answer'} (probability {answer.score:.2f})")


trained = Reader.load(sys.argv[1])
show(
    "The new model, on template sentences that it has not seen:",
    trained,
    TEMPLATES,
    ABOUT_TEMPLATES,
)
show("The built-in reader, which was trained on SQuAD:", Reader.load(), VOYAGER, ABOUT_VOYAGER)
print("\n`qa ask` puts your own questions to it, and `make train` trains on SQuAD.")
