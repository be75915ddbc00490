"""Looking inside a model."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pypdf
import pytest
from matplotlib.image import imread

from qa_lightning import QAError, Reader
from qa_lightning.model import Encoding, register_encoder
from qa_lightning.model.encoders.none import PassThrough
from tests.inference.test_onnx import untrained
from tests.support import CONTEXT, QUESTION, qa, refusal


def test_the_probabilities_are_those_of_the_answer(run):
    reader = Reader.load(run)
    seen, answer = reader.inspect(QUESTION, CONTEXT), reader.answer(QUESTION, CONTEXT)
    assert seen.question_tokens == ["Who", "hid", "the", "apples", "?"]
    assert seen.context_tokens == [CONTEXT[start:end] for start, end in seen.offsets]
    starts, ends = seen.offsets.T.tolist()
    found = seen.start[starts.index(answer.start)] * seen.end[ends.index(answer.end)]
    assert found == pytest.approx(answer.score, rel=1e-4)
    over_question, over_context = seen.attention.values()
    assert list(seen.attention) == ["context_to_question", "question_to_context"]
    assert over_question.shape == over_context.shape == (17, 5)
    assert over_question.sum(1).max() <= 1 and over_context.sum(0).max() <= 1


def test_a_sequence_decoder_ends_where_its_spans_do(other_run):
    reader = Reader.load(other_run, search="global", max_tokens=30)
    seen, spans = reader.inspect(QUESTION, CONTEXT), reader.answers(QUESTION, CONTEXT, top=999)
    expected = [sum(a.score for a in spans if a.end == end) for _, end in seen.offsets]
    assert seen.end == pytest.approx(np.array(expected), rel=1e-3)
    assert list(seen.attention) == ["left_to_right", "right_to_left"]


def test_attention_is_joined_over_the_windows(own_parts):
    @register_encoder("own")
    class Dot(PassThrough):
        def forward(self, context, question):
            weights = (context.states @ question.states.mT).softmax(2)
            return Encoding(context.states, question.states, weights)

    reader = Reader.load(untrained(encoder="own"))  # whose window has 24 tokens
    short, long = (reader.inspect(QUESTION, f"{CONTEXT} " * n).attention for n in (1, 4))
    expected = np.tile(short["context_to_question"], (4, 1))
    assert long["context_to_question"] == pytest.approx(expected, abs=1e-6)


def test_a_hub_reader_has_pointers_and_no_maps(transformer):
    seen = Reader.load(f"hf:{transformer}").inspect(QUESTION, CONTEXT)
    assert seen.attention == {} and seen.start.sum() == pytest.approx(1, abs=1e-5)


def test_the_figure_holds_the_text_as_text(run):
    asked = "--question", "Who paid $x_1$ for <b>\\frac?", "--context"
    context = f"{CONTEXT} $ \\ & 北京 \x7f \ud83d {'long' * 99}"
    qa("inspect", run, *asked, context, "--output", "maps.svg")
    texts = list(ElementTree.parse("maps.svg").getroot().itertext())
    assert {"Who paid $ x_1 $ for < b > \\ frac ?", "&", "北京", "context_to_question"} <= {*texts}
    qa("inspect", run, *asked, CONTEXT, "--output", "maps.pdf")
    assert "Monday" in pypdf.PdfReader("maps.pdf").pages[0].extract_text()
    Path("notes.txt").write_text(CONTEXT)
    qa("inspect", run, "--question", QUESTION, "--context-file", "notes.txt", "--output", "a.PNG")
    assert imread("a.PNG").std() > 0


def test_refusals(run, capsys):
    asked = "inspect", run, "--question", QUESTION, "--context"
    assert ".pdf, .svg or .png" in refusal(capsys, qa, *asked, CONTEXT, "--output", "maps.jpg")
    assert "the context is empty" in refusal(capsys, qa, *asked, " ")
    assert not list(Path().iterdir())
    with pytest.raises(QAError, match="ensemble"):
        Reader.load(run, run).inspect(QUESTION, CONTEXT)
    with pytest.raises(QAError, match="must be text"):
        Reader.load(run).inspect(QUESTION, None)
