"""The server's page, in a browser."""

import textwrap
from contextlib import suppress
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect

from qa_lightning.inference.answers import Answer
from qa_lightning.serving.shown import excerpt
from tests.serving.services import ASKED, OBEDIENT, PATIENCE, TRICKY, running, serving
from tests.support import CONTEXT

RAIN = "Rain fell on the quiet valley through the night, and the river rose slowly. "


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 360, "height": 560}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert errors == []


def ask(page, question=ASKED, text=None):
    if text is not None:
        if page.locator("#choice").is_visible():
            page.check("#use-text")
        page.fill("#context", text)
    page.fill("#question", question)
    page.click("#ask")


def opened(page, served):
    page.goto(served.url)
    expect(page.locator("#always")).to_contain_text("always picks something")
    expect(page.locator("#always")).to_be_visible()
    return page


def answered(page, text, *found):
    """The best card for these answers, each of which is some words of `text` and a probability."""
    answers = [Answer(x, text.index(x), text.index(x) + len(x), score) for x, score in found]
    reply = {
        "answers": [{"text": each.text, "score": each.score} for each in answers],
        "excerpts": [excerpt(each, text).model_dump() for each in answers],
    }
    page.route("**/answer", lambda route: route.fulfill(json=reply))
    ask(page)
    return page.locator("article").first


def test_an_answer_from_the_documents_or_a_pasted_text(served, page):
    outside = []
    page.on("request", lambda r: r.url.startswith(served.url) or outside.append(r.url))
    opened(page, served)
    for count, text in enumerate((None, TRICKY), 1):
        expected = served(json={"question": ASKED, "context": text}).json()["answers"][0]
        ask(page, text=text)
        expect(page.locator("section")).to_have_count(count)
        best = page.locator("article").first
        assert best.locator("mark").text_content() == expected["text"] != ""
        assert best.locator(".passage").text_content() == TRICKY
        name = "" if text else " · <b>a.txt"
        expect(best.locator(".note")).to_have_text(f"probability {expected['score']:.2f}{name}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("img, b").count() == 0 and outside == []


def test_it_lists_the_documents_by_their_paths_inside_the_folder(served, page):
    opened(page, served).click("#read summary")
    expect(page.locator("#read")).to_have_text("1 document<b>a.txt")
    expect(page.locator("#skipped li")).to_contain_text("credentials: has no ending")
    assert str(served.documents) not in page.content()


def test_an_answer_comes_with_its_heading_and_neighbours_and_is_in_view(served, page):
    lines = textwrap.fill(f"{RAIN * 8}{CONTEXT}", 60)
    ask(opened(page, served), text=f"# Orchard\n\n{lines}\n\nIt was cold.\n\n{RAIN * 8}The end.")
    best = page.locator("article").first
    expect(best.locator("mark")).to_be_in_viewport()
    expect(best.locator(".headings")).to_have_text("Orchard")
    near = best.locator(".passage").inner_text()
    assert f"rose slowly. {CONTEXT}\n\nIt was cold." in near and "The end." not in near
    best.get_by_text("Show more text").click()
    assert f"{RAIN * 8}{CONTEXT}" in best.locator(".passage").inner_text()
    assert best.locator(".passage").inner_text().endswith("The end.")


def test_runners_up_without_weight_or_words_are_left_out(served, page):
    found = [("fox", 0.6), ("owl", 0.3), (", ", 0.09), ("barn", 0.004)]
    answered(opened(page, served), "A fox, an owl and a barn.", *found)
    expect(page.locator("h3")).to_have_text(["fox", "owl"])


def test_a_weak_guess_does_not_look_like_an_answer(served, page):
    looks = []
    for score in (0.9, 0.01):
        best = answered(opened(page, served), "A fox.", ("fox", score))
        heading, mark = best.locator("h3"), best.locator("mark")
        weight = heading.evaluate("x => getComputedStyle(x).fontWeight")
        colour = mark.evaluate("x => getComputedStyle(x).backgroundColor")
        looks.append((heading.inner_text(), weight, colour == "rgba(0, 0, 0, 0)"))
    assert looks == [("fox", "700", False), ("A weak guess: fox", "400", True)]


def test_the_caution_shows_for_any_model_and_without_the_servers_word(served, page):
    page.route("**/about", lambda route: route.abort())
    page.goto(served.url)
    said = page.locator("#caution").inner_text()
    assert "English" in said and "right topic" in said and "always picks" not in said


@pytest.mark.parametrize(
    "rows",
    [
        "Anna Berg, of the sales office in Oslo, 3000\nPeter Lund, of legal in Ely, 4100",
        "anna berg     of the sales office.    3000 eur\npeter lund    of legal.     4100    eur",
        "anna berg | of the sales office in Oslo | 3000 eur\npeter lund | of legal | 4100 eur",
        "a) Anna Berg of the sales office gets 3000 euros,\nb) Peter Lund gets 4100 euros.",
        "- Anna Berg of the sales office gets 3000 euros\n- Peter Lund gets 4100 euros.",
        "12:00:01 paid 3000 to the sales office. it was\nnot sent\n12:00:02 paid 4100\n12:00:03",
    ],
    ids=range(6),
)
def test_rows_stay_lines(served, page, rows):
    best = answered(opened(page, served), rows, ("3000", 0.9))
    assert best.locator(".passage").inner_text() == rows
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_an_excerpt_keeps_to_its_section_and_is_cut_at_a_word(served, page):
    text = f"# Owl\n\nIt slept.\n\n# Fox\n\nIt hid 12 {'ripened ' * 400}\n\n# Hare\n\nIt ran."
    best = answered(opened(page, served), text, ("12", 0.9))
    expect(best.locator(".headings")).to_have_text("Fox")
    for _ in range(2):
        words = best.locator(".passage").inner_text().split()
        assert (words[:3], set(words[3:-1]), words[-1]) == (["It", "hid", "12"], {"ripened"}, "…")
        best.locator("button").click()


def test_an_error_scrolls_into_view(served, page):
    opened(page, served).set_viewport_size({"width": 360, "height": 200})
    page.fill("#question", "a " * 2000)
    page.press("#question", "Enter")
    expect(page.locator("#problem")).to_contain_text("1,000 tokens")
    expect(page.locator("#problem")).to_be_in_viewport(ratio=0.99)


def test_the_page_follows_the_server_but_keeps_the_choice_and_the_text(model, page):
    def lists(*names):
        expect(page.locator("#read li")).to_have_text(list(names), timeout=1000 * PATIENCE)

    Path("in").mkdir()
    Path("in/a.txt").write_text(CONTEXT)
    with serving(model, "--documents", "in") as served:
        port = served.url.rpartition(":")[2]
        opened(page, served).click("#read summary")
        Path("in/b.txt").write_text(CONTEXT)
        lists("a.txt", "b.txt")
        expect(page.locator("#read li").last).to_be_visible()
    with serving(model, port=port):
        lists()
        expect(page.locator("#use-documents")).to_be_checked()
        ask(page, text=CONTEXT)
    with pytest.raises(Error, match="REFUSED"):
        page.reload()
    with serving(model, "--documents", "in", port=port):
        with suppress(Error):  # Chromium retries an error page itself, which aborts our reload
            page.reload()
        lists("a.txt", "b.txt")
        expect(page.locator("#use-text")).to_be_checked()
        expect(page.locator("#context")).to_have_value(CONTEXT)
        expect(page.locator("#question")).to_have_value(ASKED)


def test_back_keeps_the_choice_and_the_text(served, page):
    ask(opened(page, served), text=CONTEXT)
    page.goto(f"{served.url}/health")
    page.go_back()
    expect(page.locator("#choice")).to_be_visible()
    expect(page.locator("#use-text")).to_be_checked()
    expect(page.locator("#context")).to_be_visible()
    expect(page.locator("#context")).to_have_value(CONTEXT)


def test_messages_say_what_to_do(served, page):
    problem = opened(page, served).locator("#problem")
    ask(page, text=" ")
    expect(problem).to_have_text("There is no text yet. Paste one into the Text box.")
    ask(page, "", CONTEXT)
    expect(problem).to_contain_text("Type one into the Question box")
    ask(page, "a " * 2000)
    expect(problem).to_contain_text("1,000 tokens")
    page.route("**/answer", lambda route: route.fulfill(status=500, body="Internal Server Error"))
    ask(page)
    expect(problem).to_contain_text("failed with status 500. Ask again")
    page.locator("#context").evaluate("box => { box.hidden = true; box.value = 'a '.repeat(5e5); }")
    ask(page)
    expect(problem).to_contain_text("The text is too long. Paste a part")


def test_a_question_can_be_cancelled_or_replaced_and_earlier_results_stay(model, page):
    with running(OBEDIENT, model) as served:
        ask(opened(page, served), text=CONTEXT)
        expect(page.locator("section h2")).to_have_text([ASKED])
        for end in (lambda: page.click("#cancel"), lambda: ask(page, "Who watched?")):
            ask(page, "Work on.")
            expect(page.locator("#status")).to_contain_text("Looking for the answer to “Work on.”")
            assert served.says() == "began"
            end()
            assert served.says() == "ended"
            expect(page.locator("#cancel")).to_be_hidden()
        expect(page.locator("section h2")).to_have_text(["Who watched?", ASKED])
        expect(page.locator("#problem")).to_be_empty()
        served.stop()
        ask(page)
        expect(page.locator("#problem")).to_contain_text("Start qa serve, then ask again")
