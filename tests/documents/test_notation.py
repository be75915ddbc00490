"""Rows with their column names, superscripts and footnote marks."""

import pytest

from qa_lightning.documents.notation import superscript, table_rows


def test_a_cell_follows_its_columns_name_past_empty_cells_and_a_repeated_header():
    header = ["Crop", "Acres", "Tons"]
    assert table_rows([header, ["Rye", "", "30"], header, ["Oats", " 4\n ", ""]]) == [
        *("Crop | Acres | Tons;", "Crop: Rye | Tons: 30;"),
        *("Crop | Acres | Tons;", "Crop: Oats | Acres: 4;"),
    ]


def test_merged_cells_keep_their_columns():
    header = [["Harvest", None, None], ["Crop", "Tons", None], ["Crop", "2023", "2024"]]
    body = [["Grain", None, None], ["Rye", "3", "4"], ["Oats", "none", None]]
    assert table_rows(header + body, 3)[3:] == [
        *("Grain", "Crop: Rye | Tons 2023: 3 | Tons 2024: 4;"),
        "Crop: Oats | Tons 2023, Tons 2024: none;",
    ]


@pytest.mark.parametrize(
    "grid, last",
    [
        ([["Name", "Ida"], ["Town", "Ely"]], "Town | Ely;"),
        ([["Rye", "3 kg", "Ely"], ["Oats", "4 kg", "Bath"]], "Oats | 4 kg | Bath;"),
        ([["Name:", "Ida", "Town:", "Ely"], ["Age:", "9", "Pet:", "cat"]], "Age: 9 | Pet: cat;"),
        ([["", "Q1 2023", "2024"], ["Rye", "3", "4"]], "Rye | Q1 2023: 3 | 2024: 4;"),
    ],
)
def test_an_unmarked_first_row_gives_names_only_if_it_looks_like_a_header(grid, last):
    assert table_rows(grid)[-1] == last


@pytest.mark.parametrize(
    "before, raised, written",
    [
        *(("about 10", "6 ", "^6 "), ("10", "−3", "^−3"), ("40 km", "2", "^2"), ("2", "n", "^n")),
        *(("costs $450", "2", "[^2]"), ("Ida Berg", "1, 2", "[^1,2]"), ("in 1932.", "a", "[^a]")),
        *(("1932", "[4]", "[^4]"), ("30", "†", "[^†]"), ("the 21", "st", "st"), ("", "1", "1")),
    ],
)
def test_a_superscript_never_joins_the_number_before_it(before, raised, written):
    assert superscript(before, raised) == written
