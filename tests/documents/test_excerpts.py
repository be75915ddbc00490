"""The text around an answer."""

import random
import re

from qa_lightning.documents.document import Document
from qa_lightning.documents.excerpts import around
from tests.support import qa


def test_it_is_whole_words_of_its_own_section_and_says_if_there_are_more():
    for seed in range(30):
        chance, text = random.Random(seed), ""
        gaps = [" "] * chance.choice([3, 50]) + [". ", "\n", "\n\n"]
        for name in "ABC":
            words = (f"{name}{n}x{chance.choice(gaps)}" for n in range(chance.randint(1, 60)))
            text += f"\n\n# {name}\n\n{''.join(words)}"
        own = list(re.finditer(r"B\d+x", text))
        start, end = chance.choice(own).span()
        before, after = around(Document("", text), start, end, 60, chance.choice([0, 20]))
        assert text.endswith(before.text, 0, start) and text.startswith(after.text, end)
        shown = re.findall(r"\w+", before.text + text[start:end] + after.text)
        assert set(shown) <= {each[0] for each in own}, seed
        assert before.has_more == (own[0][0] not in shown), seed
        assert after.has_more == (own[-1][0] not in shown), seed


def test_an_answer_in_a_heading_has_no_text_of_the_section_before():
    text = "# Owl\n\nIt slept.\n\n# Red fox\n\nIt hid.\n\n# Hare\n\nIt ran."
    sides = around(Document("", text), text.index("fox"), text.index("fox") + 3, 400, 100)
    assert [side.text for side in sides] == ["# Red ", "\n\nIt hid."]


def test_a_logs_line_is_its_sentence():
    text = "fox hid 12\nowl hid 7 nuts\nhare hid 3"
    sides = around(Document("a.log", text), text.index("7"), text.index("7") + 1, 300)
    assert sides == (("owl hid ", True, False), (" nuts", True, False))


def test_qa_ask_marks_a_cut(capsys):
    text = f"{'slowly, ' * 60}the mill was bought by Ada Penrose{', slowly' * 60}"
    qa("ask", "--context", text, "--question", "Who bought the mill?", "--abstain-above", 1)
    shown = capsys.readouterr().out.splitlines()[1]
    assert shown.startswith("  … slowly, ") and shown.endswith(" slowly, …")
