"""The example browser and the layout of the pages, in a real browser."""

import subprocess
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest

from qa_lightning import Reader
from qa_lightning.data.files.examples import read_examples
from qa_lightning.shipped import BUILTIN_ONNX
from tests.support import CONTEXT, QUESTION, qa, record, write_json, write_records

OUT = "--output", "report.html"
TWICE = f"{CONTEXT} {CONTEXT}"
SHELL = "Who's $(touch ran) `touch ran` \\' \"; touch ran \x03!"
# The offset in the card's context of each mark of a class.
STARTS = """(context, name) => {
  const starts = [];
  let at = 0;
  for (const node of context.childNodes) {
    if (node.classList?.contains(name)) starts.push(at);
    at += [...node.textContent].length;
  }
  return starts;
}"""


def marked(card, name):
    return card.locator(".context").evaluate(STARTS, name)


def find(page, words):
    page.fill("#search", words)
    return page.locator("article").first


def shown(page):
    return sorted(page.locator("article .id").all_inner_texts())


@pytest.fixture(scope="module")
def predictions_page(tmp_path_factory):
    """Sixty questions, of which B lacks a third and gets the rest as A does."""
    folder = tmp_path_factory.mktemp("pages")
    records = [record(f"n{n}") for n in range(57)] + [
        record("café-1", "Zoë lives in São Paulo.", "Where does Zoë live?", "São Paulo"),
        record("twice", TWICE, "When did the fox hide them?", "Monday"),
        record("w" * 200, "x" * 300 + " owl", "y" * 300, "owl"),
    ]
    records[-2]["answers"] = {"text": ["Monday"] * 2, "answer_start": [47, 47 + len(CONTEXT) + 1]}
    said = {each["id"]: each["answers"]["text"][0] for each in records} | {"twice": "old barn"}
    a, b = write_json(folder / "a.json", said), folder / f"{'b' * 120}.json"
    write_json(b, dict(list(said.items())[20:]))
    data = write_records(folder / "dev.jsonl", *records)
    qa("report", a, b, "--data", data, "--output", folder / "a #1?.html")
    return folder / "a #1?.html"


@pytest.fixture(scope="module")
def model_page(run, sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    example = read_examples(sample.dev)[0][0]
    answer, twice = example.answers[0], f"{example.context} {example.context}"
    records = [
        record("early", twice, example.question, answer),
        record("late", twice, example.question, answer, twice.rindex(answer)),
        record("wide", "and so on , " * 100 + example.context, example.question, answer),
        record("shell", f"{SHELL}\n{CONTEXT * 40}", SHELL),
        record("long", CONTEXT * 300),
    ]
    data = write_records(folder / "dev.jsonl", *records)
    qa("report", run, "--data", data, "--output", folder / "report.html")
    return folder / "report.html"


def test_a_prediction_is_marked_where_the_model_pointed(model_page, run, open_page):
    page, data = open_page(model_page), model_page.with_name("dev.jsonl")
    answer = Reader.load(run).predict(data)[0]
    assert read_examples(data)[0][0].context.count(answer.text) > 1
    for name in ("early", "late"):
        assert marked(find(page, name), "a")[0] == answer.start
    assert "guess" not in page.inner_text("body")


def test_a_files_offsets_are_used_and_a_guess_is_called_one(open_page, capsys):
    data = write_records("dev.jsonl", *(record(name, TWICE) for name in ("given", "wrong", "none")))
    starts = {"given": TWICE.rindex("barn"), "wrong": 3, "none": None}
    said = ({"id": name, "text": "barn", "start": start} for name, start in starts.items())
    qa("report", write_records("said.jsonl", *said), "--data", data)
    assert "their place is a guess, and their error class may be too: 2" in capsys.readouterr().out
    page = open_page("report.html")
    card = find(page, "given")
    assert marked(card, "a") == [starts["given"]] and "wrong sentence" in card.inner_text()
    assert "guess" not in card.inner_text()
    for name in ("wrong", "none"):
        card = find(page, name)
        assert marked(card, "a") == [TWICE.index("barn")] and "is a guess" in card.inner_text()


def test_every_gold_answer_is_marked_and_a_and_b_differ(predictions_page, open_page):
    card = find(open_page(predictions_page), "twice")
    assert marked(card, "gold") == [TWICE.index("Monday"), TWICE.rindex("Monday")]
    style = card.locator("mark.a.b").evaluate(
        """mark => {
          const style = getComputedStyle(mark), label = getComputedStyle(mark, "::after").content;
          return [style.borderTopStyle, style.textDecorationStyle, style.borderBottomStyle, label,
                  style.textDecorationColor !== style.borderBottomColor];
        }"""
    )
    assert style == ["none", "solid", "dotted", '"AB"', True]
    a, b = (predictions_page.with_suffix(f".{x}.types.svg").read_text("utf-8") for x in "AB")
    assert "A: a.json" in a and "B: bbb" in b and ("#c2410c" in a) and ("#c2410c" not in b)


def test_missing_predictions_stand_beside_the_verdict(predictions_page, open_page):
    verdict = open_page(predictions_page).locator(".headline", has_text="in F1").inner_text()
    assert "B has no prediction for 20 of 60 questions" in verdict
    assert "on the 40 that both answer, +0.00 [" in verdict and verdict.endswith("within chance")


def test_search_and_filters(predictions_page, open_page):
    page = open_page(predictions_page)
    for words in ("live ZOE where", "paulo sao", "cafe", "zoe\u0308 café-1"):
        find(page, words)
        assert shown(page) == ["café-1"]
    assert find(page, "barn old") and shown(page) == ["twice"]  # only in its prediction
    assert find(page, "zoe fox").count() == 0
    find(page, "")
    page.select_option("#kind", "all wrong answers")
    assert page.inner_text("#count") == "21 questions"
    page.select_option("#word", "when")
    assert shown(page) == ["twice"]
    page.select_option("#kind", "")
    page.select_option("#word", "")
    page.select_option("#length", "1")
    assert shown(page) == ["twice", "w" * 200]


def test_a_search_finds_phrases_and_not_the_middle_of_an_id(open_page):
    ids = "5726190000f1498d", "56be4db0acb8001400a502ec"
    asked = "Who hid the apples?", "Who, in 1900, hid  apples? The fox?"
    records = (record(name, question=text) for name, text in zip(ids, asked, strict=True))
    data = write_records("dev.jsonl", *records)
    qa("report", write_json("said.json", dict.fromkeys(ids, "owl")), "--data", data)
    page = open_page("report.html")
    searches = {"1900": 1, '"hid the"': 0, "“HID apples” who": 1, ids[1]: 1, ids[0][:9]: 0}
    for words, found in searches.items():
        find(page, words)
        assert shown(page) == [ids[found]]


def test_the_class_filter_can_name_one_system(predictions_page, open_page):
    page = open_page(predictions_page)
    page.select_option("#kind", "all wrong answers")
    page.select_option("#whose", label="A")
    assert shown(page) == ["twice"]
    page.select_option("#whose", label="B")
    assert page.inner_text("#count") == "21 questions"


def test_the_sticky_bar_never_hides_the_focus(model_page, open_page):
    page = open_page(model_page)
    page.set_viewport_size({"width": 700, "height": 400})
    for summary in page.locator("article summary").all()[1:4]:
        summary.evaluate("each => scrollBy(0, each.getBoundingClientRect().top - 5)")
        page.keyboard.press("Shift")  # the keyboard is in use
        summary.focus()
        page.evaluate("new Promise(requestAnimationFrame)")
        bar = page.locator(".controls").bounding_box()
        assert bar["y"] == 0 and summary.bounding_box()["y"] >= bar["height"]


def test_marks_and_heat_maps_keep_their_colours_in_print_and_high_contrast(model_page, open_page):
    page = open_page(model_page)
    card = find(page, "wide")
    card.locator("summary").click()
    card.locator(".heat").wait_for()
    coloured = card.locator("mark.gold, td.gold, .heat tbody tr:nth-child(2) td")
    styles = "(all, key) => all.map(each => getComputedStyle(each)[key])"
    colours = coloured.evaluate_all(styles, "backgroundColor")
    page.emulate_media(forced_colors="active", color_scheme="dark")
    assert coloured.evaluate_all(styles, "backgroundColor") == colours
    page.emulate_media(media="print", forced_colors="none")
    assert set(coloured.evaluate_all(styles, "printColorAdjust")) == {"exact"}


def test_a_wide_heat_map_is_printed_whole(model_page, open_page):
    page = open_page(model_page)
    card = find(page, "wide")
    card.locator("summary").click()
    card.locator(".heat").wait_for()
    cells = "all => all.map(each => each.title + each.style.background).sort()"
    on_screen = card.locator("td[title]").evaluate_all(cells)
    page.pdf()
    page.emulate_media(media="print")
    assert card.locator("td[title]:visible").evaluate_all(cells) == on_screen
    widths = card.locator(".printed .heat").evaluate_all("all => all.map(x => x.offsetWidth)")
    assert len(widths) > 1 and max(widths) < 718  # A4, less margins of 1 cm


def test_a_flat_map_is_drawn_to_scale(other_run, open_page):
    context = " ".join([CONTEXT] * 20)
    qa("report", other_run, "--data", write_records("dev.jsonl", record("a", context)), *OUT)
    card = open_page("report.html").locator("article")
    card.locator("summary").click()
    card.locator(".heat").wait_for()
    cells = card.locator('td[title^="start, "]').evaluate_all("all => all.map(x => x.title)")
    start = Reader.load(other_run).inspect(QUESTION, context).start
    assert (start < 0.005).mean() > 0.8  # which whole percents would show as nothing
    drawn = [float(title.rpartition(" ")[2].rstrip("%")) / 100 for title in cells]
    assert drawn == pytest.approx(start.tolist(), rel=0.1, abs=2e-5)


def test_the_built_in_reader_shows_its_attention_and_onnx_says_why_not(open_page):
    data = write_records("dev.jsonl", record())
    qa("report", "builtin", BUILTIN_ONNX, "--data", data)
    ours, onnx = open_page("report.html").locator("article details").all()
    for details in (ours, onnx):
        details.locator("summary").click()
        assert "qa inspect" in details.locator(".command").inner_text()
    assert "Attention: " in ours.inner_text() and "Attention: " not in onnx.inner_text()
    assert "does not give its attention" in onnx.inner_text()


def test_a_sweeps_table_keeps_its_settings_in_view_and_says_that_it_scrolls(sweep, open_page):
    qa("report", sweep, *OUT)
    page = open_page("report.html")
    assert "chance" in page.inner_text(".verdict") and page.locator(".scrolls").is_hidden()
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator(".scrolls").wait_for()
    setting = page.locator(".ablation td").first
    before = setting.bounding_box()
    assert page.locator(".scroll").evaluate("box => (box.scrollLeft = 999, box.scrollLeft)") > 0
    assert setting.bounding_box() == before and setting.inner_text() == "0.02"


def test_after_back_the_filters_are_shown_and_applied(predictions_page, open_page):
    page = open_page(predictions_page)
    page.select_option("#word", "where")
    find(page, "zoe")
    page.click("text=A.types.svg")
    page.go_back()
    assert [page.input_value(each) for each in ("#word", "#search")] == ["where", "zoe"]
    assert shown(page) == ["café-1"]


def test_a_new_filter_starts_at_its_first_result(predictions_page, open_page):
    page = open_page(predictions_page)
    page.locator("article").nth(15).scroll_into_view_if_needed()
    page.select_option("#kind", "correct")
    controls, first = (page.locator(x).first.bounding_box() for x in (".controls", "article"))
    assert 0 <= controls["y"] + controls["height"] <= first["y"] + 1 < page.viewport_size["height"]


def test_show_more_moves_the_focus_to_the_first_new_card(predictions_page, open_page):
    page = open_page(predictions_page)
    for first_new in (20, 40):  # the button is gone after the second
        page.press("#more", "Enter")
        card = page.locator("article").nth(first_new)
        assert card.evaluate("card => card === document.activeElement")


def test_a_heat_map_opens_at_its_peak_with_a_scale_and_the_spans(model_page, run, open_page):
    page = open_page(model_page)
    card = find(page, "wide")
    card.locator("summary").click()
    card.locator(".heat").wait_for()
    example = read_examples(model_page.with_name("dev.jsonl"))[0][2]
    found = Reader.load(run).inspect(example.question, example.context)
    peak = card.locator('th[scope="col"]').nth(int(found.start.argmax())).bounding_box()
    box = card.locator(".scroll")
    left, width = (box.bounding_box()[key] for key in ("x", "width"))
    assert box.evaluate("box => box.scrollLeft") > 0 and left < peak["x"] < left + width
    columns = card.locator("td.gold").evaluate_all("cells => cells.map(c => c.cellIndex - 1)")
    assert " ".join(found.context_tokens[n] for n in columns) == example.answers[0]
    assert card.locator("td.a").count() and "100%" in card.locator(".scale").inner_text()


def test_a_card_without_heat_maps_shows_a_safe_command(model_page, run, open_page):
    card = find(open_page(model_page), "shell")
    card.locator("summary").click()
    command = card.locator(".command").text_content()
    echo = "qa() { printf '%s\\0' \"$@\"; }; "
    words = subprocess.check_output(["sh", "-c", echo + command], text=True).split("\0")[:-1]
    text = SHELL.replace("\x03", " ")
    given = ["--question", text, "--context", f"{text}\n{CONTEXT * 40}"]
    assert words == ["inspect", str(run), *given, "--output", "maps.pdf"]
    assert not Path("ran").exists()
    qa(*words)
    assert Path("maps.pdf").read_bytes().startswith(b"%PDF")


def test_a_long_context_is_given_to_the_command_in_a_file(model_page, open_page):
    page = open_page(model_page)
    card = find(page, "long")
    card.locator("summary").click()
    assert "--context-file context.txt" in card.locator(".command").inner_text()
    with page.expect_download() as download:
        card.locator("a").click()
    assert Path(download.value.path()).read_text("utf-8") == CONTEXT * 300


def test_the_page_links_its_files(predictions_page, open_page):
    links = open_page(predictions_page).locator(".files a").evaluate_all("a => a.map(x => x.href)")
    beside = set(predictions_page.parent.glob("a #1*.*.*"))
    assert {Path(unquote(urlparse(link).path)) for link in links} == beside and len(beside) == 5


def test_nothing_widens_a_phones_page(predictions_page, model_page, sweep, open_page):
    qa("report", sweep, "--output", "sweep.html")
    for path in (predictions_page, model_page, "sweep.html"):
        page = open_page(path)
        page.set_viewport_size({"width": 390, "height": 800})
        page.reload()
        if path == predictions_page:
            find(page, "w" * 9)
        for summary in page.locator("summary").all():
            summary.click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        # The plots' type is 12 pixels high at their natural width.
        scales = page.evaluate("[...document.images].map(each => each.width / each.naturalWidth)")
        assert scales and min(scales) > 0.9
