"""The built pages: links, navigation, search, and the layout on a phone."""

import functools
import json
import re
import shutil
from urllib.parse import unquote, urljoin, urlsplit

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from book.pages import write_pages
from book.python.downloads import PYODIDE, WHEELS
from minillm.course.catalog import read_course
from minillm.errors import MinillmError
from tests.book.exercise_page import COURSE

PHONE = {"width": 360, "height": 740}


@functools.cache
def parsed(path):
    return BeautifulSoup(path.read_bytes(), "html.parser")


def pages(site):
    return sorted(site.glob("**/index.html"))


def test_every_link_and_anchor_leads_somewhere_inside_the_site(site):
    assert len(pages(site)) > 2 * len(COURSE.chapters)
    for page in pages(site):
        here = f"/sub/{page.relative_to(site).as_posix()}"
        for tag in parsed(page).select("[href], [src], [action]"):
            address = tag.get("href") or tag.get("src") or tag["action"]
            url = urlsplit(urljoin(here, address))
            if url.scheme or url.netloc:
                assert tag.name == "a", f"{here} loads {address}"
                continue
            assert url.path.startswith("/sub/"), f"{here}: {address}"
            target = site / unquote(url.path.removeprefix("/sub/"))
            target = target / "index.html" if target.is_dir() else target
            assert target.is_file(), f"{here}: {address}"
            if url.fragment:
                assert parsed(target).find(id=unquote(url.fragment)), f"{here}: {address}"


def test_no_style_sheet_loads_from_another_host(site):
    for sheet in site.glob("**/*.css"):
        assert not re.search(r"""(url\(|@import)\s*["']?(https?:|/)""", sheet.read_text("utf-8"))


def test_the_navigation_has_the_chapters_first(site):
    links = parsed(site / "index.html").select(".sidebar-tree .toctree-l1 > a")
    addresses = [link["href"] for link in links]
    assert addresses[1:18] == [f"chapters/{number:02}/" for number in range(17)]
    assert addresses[18] == "chapters/own-engine/"
    assert {f"chapters/{unit.number}/" for unit in COURSE.named} <= set(addresses)
    assert {f"docs/{page.stem}/" for page in COURSE.root.glob("docs/*.md")} <= set(addresses)


@pytest.mark.parametrize("unit", COURSE.units, ids=lambda unit: unit.number)
def test_a_lesson_has_an_editor_or_points_to_the_local_set_up(site, unit):
    page = parsed(site / "chapters" / unit.number / "index.html")
    only_local = ("00", "16", "own-engine", "fast-matmul", "gpu")
    assert bool(page.select(".workbench")) == (unit.number not in only_local)
    assert page.select('.local-note a[href$="#working-on-your-own-computer"]')
    lesson = (unit.folder / "README.md").read_text(encoding="utf-8")
    assert len(page.select(".highlight-python + .block-tools")) == lesson.count("```python\n")
    assert len(page.select("article details:not([open], .versions)")) == lesson.count("<details>")


def test_the_navigation_calls_everything_after_chapter_16_optional(site):
    sidebar = parsed(site / "index.html").select_one(".sidebar-tree")
    for unit in COURSE.units:
        heading = sidebar.find(href=f"chapters/{unit.number}/").find_previous(class_="caption")
        assert heading.text.startswith("Optional") == (not unit.number.isdigit())


@pytest.mark.parametrize("address", ["chapters/01/", "chapters/gpu/", "docs/book/"])
def test_the_navigation_shows_the_current_page(tab, site_url, address):
    tab.goto(site_url + address)
    expect(tab.locator(".current-page > a")).to_be_in_viewport()
    assert tab.evaluate("scrollY") == 0


def test_chapter_00_tells_a_reader_with_only_a_browser_to_read_on(tab, site_url):
    tab.goto(f"{site_url}chapters/00/")
    note = tab.locator(".local-note")
    expect(note).to_contain_text("You can read this chapter with nothing installed")
    expect(note).to_have_css("padding-left", "16px")


def test_every_page_links_to_the_licences_of_what_the_site_holds(site):
    for page in pages(site):
        assert parsed(page).select('footer a[href$="bundle/licences.txt"]'), page
    text = (site / "bundle" / "licences.txt").read_text("utf-8-sig")
    assert f"Pyodide {PYODIDE}: Mozilla Public License 2.0" in text
    assert "Python Software Foundation License" in text
    assert "NumPy Developers" in text
    scripts = json.loads((COURSE.root / "book" / "package.json").read_bytes())["dependencies"]
    for package in (*WHEELS, *scripts, "sphinx", "furo", "sphinx-basic-ng", "sphinx-copybutton"):
        assert re.search(rf"^==== {package}[:/]", text, re.MULTILINE), package


def test_notebooks_show_all_their_saved_pictures(site):
    for notebook in COURSE.root.glob("notebooks/*.ipynb"):
        cells = json.loads(notebook.read_bytes())["cells"]
        outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", ())]
        page = parsed(site / "notebooks" / notebook.stem / "index.html")
        assert len(page.select("article img")) == sum("image/png" in data for data in outputs)


@pytest.fixture
def course_copy(tmp_path):
    root = tmp_path / "course"
    shutil.copytree(COURSE.root, root, ignore=shutil.ignore_patterns(".*", "build", "node_modules"))
    return read_course(root)


def test_the_builders_own_work_is_not_published(course_copy, tmp_path):
    for exercise in course_copy.root.glob("chapters/*/exercise.*"):
        exercise.write_text("MY OWN SOLUTION")
    write_pages(course_copy, tmp_path / "pages")
    written = list(tmp_path.glob("pages/**/*.md"))
    assert any(page.name == "exercise-c.md" for page in written)
    assert not [page for page in written if b"MY OWN SOLUTION" in page.read_bytes()]


def test_a_broken_link_fails_the_build(course_copy, tmp_path):
    (course_copy.root / "docs" / "new.md").write_text("# New\n\nSee [this](gone.md).\n")
    with pytest.raises(MinillmError, match=r"new\.md links to docs.gone\.md"):
        write_pages(course_copy, tmp_path / "pages")


def test_search_finds_a_lesson(tab, site_url):
    tab.goto(f"{site_url}chapters/01/")
    tab.get_by_placeholder("Search").fill("induction head")
    tab.keyboard.press("Enter")
    tab.locator("#search-results").get_by_text("Chapter 03 · Attention", exact=True).click()
    expect(tab).to_have_url(f"{site_url}chapters/03/")


def test_search_knows_no_answers(tab, site_url):
    tab.goto(site_url)
    indexed = tab.evaluate("""async () => {
        const pagefind = await import("./pagefind/pagefind.js");
        const { results } = await pagefind.search(null);
        const pages = await Promise.all(results.map((result) => result.data()));
        return pages.map((page) => page.content).join(" ");
    }""")
    assert "How does one token learn anything about another?" in indexed
    assert "Its own value, whatever the queries and keys are" not in indexed  # a folded answer
    assert "Write the 3 × 3 case on paper" not in indexed  # a hint
    assert "def causal_mask" not in indexed


def test_every_page_fits_a_phone_and_loads_only_its_own_files(tab, site, site_url):
    tab.set_viewport_size(PHONE)
    for page in pages(site):
        tab.goto(site_url + page.relative_to(site).as_posix())
        if parsed(page).select(".workbench"):
            tab.locator(".cm-content").wait_for()
        overflow = tab.locator(".content").evaluate("box => box.scrollWidth - box.clientWidth")
        assert overflow == 0, page


def test_the_dark_theme_follows_the_system_and_the_button(tab, site_url):
    tab.emulate_media(color_scheme="dark")
    tab.goto(site_url)
    expect(tab.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")
    tab.locator(".theme-toggle:visible").click()
    expect(tab.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
