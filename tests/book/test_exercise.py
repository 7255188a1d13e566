"""Working through a chapter in its page."""

import re

import pytest
from playwright.sync_api import expect

from minillm.course.hints import read_hints
from tests.book.exercise_page import BLANK, CHAPTER, SOLUTION, ExercisePage

PYTHON_TIME = 240_000  # milliseconds; generous, for a busy machine


@pytest.fixture
def page(tab, site_url):
    return ExercisePage(tab, site_url)


def with_mask(body):
    return BLANK.replace("raise NotImplementedError  # task 2 of 7", body)


def run_tests(page, summary):
    page.button("Run the tests").click()
    expect(page.button("Stop")).to_be_hidden(timeout=PYTHON_TIME)
    expect(page.status).to_contain_text(summary)


def test_chapter_03_from_blank_through_a_mistake_to_done(page):
    run_tests(page, "0 of 7 tasks done")
    expect(page.root.locator(".state")).to_have_text(["not started"] * 7)

    page.button("causal_mask").click()  # puts the cursor on the task's first line
    for key in ("ArrowDown", "ArrowDown", "End", "Shift+Home"):
        page.tab.keyboard.press(key)
    page.tab.keyboard.type("return np.tri(tokens, k=-1, dtype=bool)")
    page.tab.keyboard.press("Control+Enter")
    mask = page.task("causal_mask")
    expect(mask).to_contain_text("hides each token from itself", timeout=PYTHON_TIME)
    expect(mask.locator(".state")).to_have_text("failed")

    page.paste(SOLUTION)
    run_tests(page, "All 7 tasks are done")
    expect(page.root.locator(".state")).to_have_text(["done"] * 7)
    expect(page.tab.locator(".finished")).to_have_text(["03 Attention"])

    page.button("Continue the text").click()
    about = page.root.locator(".about")
    expect(about).to_contain_text(re.compile("ran on your .*attention"), timeout=PYTHON_TIME)
    expect(page.root.locator(".story")).to_have_text(re.compile(r"^Once upon a time.{10}", re.S))


def test_what_python_says_is_shown_as_text(page):
    markup = "<img src=nowhere><b>bold</b>"
    page.paste(with_mask(f"print({markup!r}); raise ValueError({markup!r})"))
    run_tests(page, "0 of 7")
    diagnosis = page.task("causal_mask").locator(".diagnosis")
    expect(diagnosis).to_contain_text(f"It printed:{markup}")
    expect(diagnosis.locator("img, b")).to_have_count(0)


def test_a_lessons_blocks_run_in_any_order_and_can_be_edited_and_stopped(page):
    tools = page.tab.locator(".runnable").nth(2)  # it needs the imports of the two above it
    output = page.tab.locator(".live-output").nth(2)
    tools.get_by_text("Run", exact=True).click()
    expect(output).to_contain_text("[0.074 0.104 0.192 0.098 0.531]", timeout=PYTHON_TIME)

    tools.get_by_text("Edit", exact=True).click()
    editor = page.tab.locator(".block-editor .cm-content")
    editor.fill("print('looping')\nwhile True: pass")
    editor.press("Control+Enter")
    expect(output).to_have_text("looping")
    tools.get_by_text("Stop", exact=True).click()
    expect(tools.locator(".status")).to_contain_text(re.compile("stopped", re.I))

    editor.fill("print(math.sqrt(49))")
    editor.press("Control+Enter")
    expect(output).to_have_text("7.0", timeout=PYTHON_TIME)


def test_a_failed_download_is_reported_and_can_be_tried_again(page):
    page.tab.route("**/python/minillm.js*", lambda route: route.abort(), times=1)
    run_tests(page, "could not be downloaded")
    run_tests(page, "0 of 7 tasks done")


def test_reading_and_hints_need_no_python(page, requested):
    task = page.task("causal_mask")
    page.button("Hints for causal_mask").click()
    expect(task).to_contain_text(read_hints(CHAPTER)["causal_mask"][0][:30])
    for shown in (1, 2, 3):
        expect(task.locator(".hint")).to_have_count(shown)
        expect(task.locator(".answer")).to_have_count(0)
        task.get_by_text("A stronger hint" if shown < 3 else "Show the answer").click()
    assert task.locator(".answer pre").text_content() in SOLUTION
    assert [url for url in requested if "/python/" in url] == []


def test_a_hint_opens_where_it_can_be_seen(page):
    toggle = page.button("Hints for causal_mask")
    toggle.evaluate("button => button.scrollIntoView({ block: 'end' })")
    toggle.click()
    expect(page.task("causal_mask").locator(".hint")).to_be_in_viewport(ratio=1)


def test_tab_indents_but_does_not_trap(page):
    keyboard = page.tab.keyboard
    page.button("Beside the lesson").focus()
    keyboard.press("Tab")
    expect(page.editor).to_be_focused()
    keyboard.press("Tab")
    expect(page.button("Run the tests")).to_be_focused()
    assert page.text() == BLANK

    page.paste("x")
    for key in ("Tab", "Escape", "Tab"):
        keyboard.press(key)
    expect(page.button("Run the tests")).to_be_focused()
    assert page.text() == "    x"
