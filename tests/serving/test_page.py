"""The server's page, in a browser."""

import textwrap

import pytest
from playwright.sync_api import expect

from tests.serving.services import ASKED, OBEDIENT, TRICKY, running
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


def test_an_answer_from_the_documents_or_a_pasted_text(served, page):
    outside = []
    page.on("request", lambda r: r.url.startswith(served.url) or outside.append(r.url))
    opened(page, served)
    expected = served(json={"question": ASKED, "context": TRICKY}).json()["answers"][0]
    for count, text in enumerate((None, TRICKY), 1):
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
    excerpt = dict.fromkeys(("earlier", "before", "after", "later"), "") | {"headings": []}
    reply = {"answers": [{"text": x, "score": p} for x, p in found], "excerpts": [excerpt] * 4}
    page.route("**/answer", lambda route: route.fulfill(json=reply))
    ask(opened(page, served))
    expect(page.locator("h3")).to_have_text(["fox", "owl"])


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
