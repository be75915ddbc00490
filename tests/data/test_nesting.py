"""JSON that Python can just parse may still be too deep for the code that reads it next."""

import sys
from pathlib import Path

import pytest

from qa_lightning import QAError
from qa_lightning.data.files.columns import Columns
from qa_lightning.data.files.examples import read_examples, read_rows
from qa_lightning.reporting.answer_sheet import answer_sheet
from qa_lightning.storage.predictions import read_predictions

ASKED = '"question": "Who?", "context": "A fox."'


def as_sheet(path):
    return answer_sheet(read_rows(path, Columns(), labelled=False), [[]], tabs=False)


@pytest.mark.parametrize("opening, closing", [("[", "]"), ('{"text":', "}"), ('{"data":[', "]}")])
@pytest.mark.parametrize(
    "read, document",
    [
        (read_examples, "DEEP"),
        (read_examples, f'{{{ASKED}, "answers": DEEP}}'),
        (read_examples, f'{{{ASKED}, "is_impossible": DEEP}}'),
        (as_sheet, f'{{{ASKED}, "notes": DEEP}}'),
        (read_predictions, '{"a": DEEP}'),
        (read_predictions, '{"id": DEEP, "prediction": "fox"}'),
    ],
)
def test_any_depth_is_read_or_refused_in_one_line(read, document, opening, closing):
    path, limit, messages = Path("a.json"), sys.getrecursionlimit(), []
    for depth in (limit // 3, limit // 2, *range(limit - 90, limit), 100 * limit):
        path.write_text(document.replace("DEEP", f'{opening * depth}"fox"{closing * depth}'))
        try:
            read(path)
        except QAError as error:
            messages.append(str(error))
    assert "nested too deeply" in messages[-1]
    assert not any("\n" in message for message in messages)
