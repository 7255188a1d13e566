"""In Chromium: code that never ends or takes all memory, stopping, and downloads that fail."""

import pytest

from book.python.in_page.stories import STORIES
from minillm.course.exercises.stubs import stub_files
from tests.book.python_page import PythonPage, not_done
from tests.course.harness import COURSE, edited

ATTENTION = COURSE.chapter("03")
SOLUTION = edited(ATTENTION)
SPLIT = "    return x.reshape(len(x), heads, -1).swapaxes(0, 1)\n"
IN_A_BUILTIN = "sum(__import__('itertools').count())"


@pytest.fixture
def page(tab, site_url):
    return PythonPage(tab, site_url, "03")


def with_split_heads(body):
    return edited(ATTENTION, (SPLIT, "".join(f"    {line}\n" for line in body.splitlines())))


def line_of(source, text):
    return source[: source.index(text)].count("\n") + 1


@pytest.mark.parametrize(
    ("body", "told", "at"),
    [
        ("while True: pass", "never ends", "while True: pass"),
        ("while True:\n try:\n  while 1: pass\n except: pass", "never ends", "while 1"),
        ("while True:\n try:\n  while 1: pass\n finally: continue", "never ends", None),
        (f"y = x\n{IN_A_BUILTIN}", "never ends", IN_A_BUILTIN),
        ("return list(__import__('itertools').count())", "memory", "return list("),
        ("rows = []\nwhile True: rows.append(b'x' * len(x) * 100_000)", "memory", None),
        ("return np.ones(2 * 10**8)", "gigabytes of memory", "return np.ones"),
        ("return np.empty((10**7, 10**7))", "gigabytes of memory", "return np.empty"),
        ("input()", "cannot wait for the keyboard", "input()"),
        ("__import__('os').abort()", "crash", "__import__('os')"),
    ],
)
def test_only_the_task_at_fault_fails(body, told, at, page):
    source = with_split_heads(body)
    ((task, message),) = not_done(page.call("test", source)).items()
    assert task == "split_heads"
    assert told in message
    assert at is None or f"exercise.py:{line_of(source, at)}:" in message


def test_a_flood_of_output_is_cut_and_names_no_option(page):
    result = page.call("test", with_split_heads("while True: print(x.size)"))
    (failed,) = (verdict for verdict in result["verdicts"] if verdict["state"] == "failed")
    assert "never ends" in failed["message"]
    assert failed["printed"].endswith("\n… and more")
    assert len(failed["printed"]) < 1000


def test_a_builtin_that_never_ends_outside_any_task(page):
    source = f"{SOLUTION}{IN_A_BUILTIN}\n"
    failed = not_done(page.call("test", source))
    assert len(failed) == len(ATTENTION.tasks)
    assert f"exercise.py:{line_of(source, IN_A_BUILTIN)}:" in failed["attention"]


def test_nothing_of_one_run_reaches_the_next(page):
    vandal = f"{SOLUTION}\nnp.exp = np.sqrt\nbreakpoint()\n"
    first = page.call("test", vandal)
    assert "attention" in not_done(first)
    assert "breakpoint() does nothing" in first["notes"][0]
    assert page.call("test", SOLUTION)["done"]


def test_the_reader_can_stop_a_run_and_start_another(page):
    page.start("test", with_split_heads(IN_A_BUILTIN))
    page.wait_for_status("Testing split_heads")
    page.tab.evaluate("python.stop()")
    assert page.outcome()["kind"] == "stopped"
    page.start("test", SOLUTION)
    page.tab.evaluate("python.stop()")  # while Python is still starting
    assert page.outcome()["kind"] == "stopped"
    assert page.call("test", SOLUTION)["done"]
    assert not page.tab.evaluate("python.busy")


def test_blocks_share_their_names_also_after_an_overrun(page):
    first = "x = 20\nprint('once')"
    assert page.call("runBlock", "print(x + 1)", before=[first]) == {
        "output": "21\n",
        "error": None,
    }
    assert page.call("runBlock", "x += 1\nprint(x)", before=[first])["output"] == "21\n"
    assert page.call("runBlock", "print(x)", before=[first])["output"] == "21\n"

    error = page.call("runBlock", "y = 0\nx / y")["error"]
    assert "line 2" in error
    assert error.endswith("ZeroDivisionError: division by zero\n")
    assert "in_page" not in error
    assert "SyntaxError" in page.call("runBlock", "x = (")["error"]

    flood = page.call("runBlock", "while True: print(x)")
    assert "never ends?\nline 1:" in flood["error"]
    assert flood["output"].endswith("cut off after 100,000 characters.\n")
    stuck = page.call("runBlock", f"print('before')\n{IN_A_BUILTIN}")
    assert stuck["output"] == "before\n"
    assert "never ends?\nline 2:" in stuck["error"]
    assert page.call("runBlock", "print(x)", before=[first])["output"] == "20\n"


def test_the_model_really_runs_on_the_readers_code(page):
    right = "".join(STORIES["03"]("The moon keeps"))
    blank = page.call("write", stub_files(ATTENTION)["exercise.py"], prompt="The moon keeps")
    assert (blank["text"], blank["used"]) == (right, [])
    assert blank["notes"][0].startswith("None of your code ran")

    scrambled = with_split_heads("return 100 * x.reshape(heads, len(x), -1)")
    wrong = page.call("write", scrambled, prompt="The moon keeps")
    assert wrong["text"] != right
    assert "03 split_heads" in wrong["used"]
    assert wrong["notes"] == ["Your split_heads (chapter 03) fails its tests, and is used anyway."]
    assert "too long" in page.call("write", scrambled, prompt="word " * 200)["error"]


@pytest.mark.parametrize(
    ("statement", "told"), [("1 / 0", "ZeroDivisionError"), (IN_A_BUILTIN, "never ends")]
)
def test_a_fault_that_only_the_model_meets(statement, told, page):
    source = with_split_heads(f"if x.shape[1] == 48: {statement}\n{SPLIT.strip()}")
    error = page.call("write", source)["error"]
    assert told in error
    assert f"\n03/exercise.py:{line_of(source, 'if x.shape[1] == 48')}:" in error


def test_a_failed_download_is_reported_and_can_be_tried_again(page):
    def cut_short(route):
        route.fulfill(body=route.fetch().body()[:1000])

    context = page.tab.context
    for files, damage in [
        ("**/manifest.json", lambda route: route.abort()),
        ("**/bundles/numpy-*", lambda route: route.fulfill(status=503)),
        ("**/bundles/numpy-*", cut_short),
        ("**/worker.js", lambda route: route.abort()),
        ("**/pyodide.asm.mjs", lambda route: route.abort()),
    ]:
        context.route(files, damage)
        failure = page.call("test", SOLUTION)
        assert failure.get("kind") == "download", files
        assert "try again" in failure["message"]
        context.unroute(files)
    assert page.call("test", SOLUTION)["done"]


def test_a_page_downloads_only_its_own_bundles_and_each_once(page, requested):
    assert not [url for url in requested if "/bundles/" in url]
    for _ in range(2):
        assert page.call("test", SOLUTION)["done"]
    bundles = [url.rpartition("/")[2].partition("-")[0] for url in requested if "/bundles/" in url]
    assert sorted(bundles) == ["03", "minillm", "numpy", "pytest", "python"]
    downloads = page.tab.evaluate("progress.filter((event) => event.stage === 'download')")
    assert downloads[-1]["loaded"] == downloads[-1]["total"] < 13e6
