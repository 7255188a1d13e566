"""Whatever a learner's C does, they get a verdict, and a model that runs on what is safe."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from minillm.course.c.loading import load_c
from minillm.course.c.source import with_body
from minillm.course.exercises.stubs import solution_files, stub_files
from minillm.course.layout import lay_out
from tests.course.harness import COURSE, code_blocks, grade_files

CHAPTER = COURSE.chapter("16")
FINISHED = solution_files(CHAPTER)
C = FINISHED["exercise.c"]
TINY = ["-m", "reference/checkpoints/llama", "--max-tokens", "6", "Once upon a time"]


def edited(*edits):
    text = C
    for old, new in edits:
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def grade_c(text, *options):
    result, screen = grade_files(CHAPTER, FINISHED | {"exercise.c": text}, *options)
    return result, {v.task: v for v in result.verdicts if v.state == "failed"}, screen


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


def test_each_compile_error_costs_one_task_and_shows_its_line():
    text = edited(
        ("float sum = 0;", "float sum = 0; oops++;"),
        ("half & 1023;", "half & 1023; {"),
        ("    return share;", "    return shared(share);"),
    )
    result, failed, screen = grade_c(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert result.tasks("done") == ["call_matvec", "sum_lanes", "matvec_simd", "dot_q8_0"], screen
    where = f"exercise.c:{line_of(text, 'oops')}:  float sum = 0; oops++;"
    assert where in failed["matvec_scalar"].message
    assert "not every { has its }" in failed["half_to_float"].message
    assert f"exercise.c:{line_of(text, 'shared(')}:" in failed["split_rows"].message


@pytest.mark.parametrize(
    ("right", "slip", "advice"),
    [
        ("float sum = 0;", "float sum = 0", "Is a ; missing"),
        ("float sum = 0;", "sum = 0;", "needs its type"),
        ("float sum = 0;", "float sum = 0; # start", "/* like this */"),
        ("if (exponent == 0)", "for i in range(3) { }", "with brackets and no colon"),
        ("if (exponent == 0)", "if (not exponent)", "&&, ||, !"),
        ("(float)fraction / (1 << 24)", "fraction / 2 ** 24", "C has no **"),
        ("(float)fraction / (1 << 24)", "min(fraction, 1)", "Python's functions"),
        ("w[b].scale", "w.scale", "with a dot"),
        ("codes + 32 * b", "(const int8_t *)codes[32 * b]", "x + i a pointer"),
        ("return share;", "return share.first, share.end;", "no tuples"),
        ("return share;", "", "end by returning"),
    ],
)
def test_a_beginners_slip_is_put_in_plain_words(right, slip, advice):
    loaded = load_c(CHAPTER, edited((right, slip)), Path("exercise.c"))
    (fault,) = loaded.faults.values()
    assert advice in fault
    assert not loaded.problems


def test_a_broken_helper_costs_only_those_that_use_it():
    helper = "static int twice(int n) {\n    return 2 * m;\n}\n"
    text = edited(("/* 32 weights", helper + "/* 32 weights"), ("half >> 15", "twice(half) >> 16"))
    result, failed, screen = grade_c(text, "-k", "half_to_float or split_rows")
    assert list(failed) == ["half_to_float"], screen
    assert f"exercise.c:{line_of(text, '2 * m;')}:" in result.problems[0]


def test_a_lost_function_is_reported_and_its_callers_still_judged():
    text = edited(("float sum_lanes(Lanes v) {", "float add_lanes(Lanes v) {"))
    _, failed, screen = grade_c(text, "-k", "sum_lanes or matvec_simd")
    assert list(failed) == ["sum_lanes"], screen
    assert "no function sum_lanes" in failed["sum_lanes"].message


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("*(volatile float *)(rows * 8) = 1;", "segmentation fault"),
        ("y[0] = x[-1];", "x[-1], which is before the start"),
        ("((float *)x)[0] = 1;", "writing to `x`, which it may only read"),
        ('for (;;) printf("again\\n");', "never finished"),
        ("exit(0);", "ended the whole program"),
        ("y[0] = 1; abort();", "abort()"),
    ],
    ids=["wild", "before", "read only", "endless", "exit", "abort"],
)
def test_a_crash_is_a_failed_task_with_advice(body, advice):
    text = with_body(C, "matvec_scalar", f'\nprintf("%zu rows\\n", rows); {body}\n}}')
    _, failed, screen = grade_c(text, "-k", "matvec_scalar")
    verdict = failed["matvec_scalar"]
    assert advice in verdict.message, screen
    assert verdict.unsafe
    assert verdict.printed.count("2 rows") == 1


@pytest.fixture
def course(tmp_path):
    lay_out(tmp_path / "my cöurse", update=False)
    return tmp_path / "my cöurse"


def write(course, number, files):
    for name, text in files.items():
        (course / "chapters" / number / name).write_text(text, encoding="utf-8")


def run(course, *words, status=0):
    command = [sys.executable, "-m", *words]
    env = os.environ | {"PYTHONIOENCODING": "utf-8"}  # on Windows, a pipe gets the code page
    done = subprocess.run(command, cwd=course, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout, done.stderr


def ran(report):
    return report.partition("Your code that ran:")[2].partition("Not needed")[0].split()


def test_the_first_task_alone_runs_a_model_beside_earlier_chapters(course):
    expected, _ = run(course, "minillm", "generate", *TINY)
    first = "\nfor (size_t r = 0; r < rows; r++) {\ny[r] = 0;\n"
    first += "for (size_t c = 0; c < columns; c++) y[r] += w[r * columns + c] * x[c];\n}\n}"
    stub = stub_files(CHAPTER)["exercise.c"]
    write(course, "16", {"exercise.c": with_body(stub, "matvec_scalar", first)})
    write(course, "08", solution_files(COURSE.chapter("08")))
    text, report = run(course, "minillm", "generate", "--mine", *TINY)
    assert text == expected
    assert ran(report)[0] == "08"
    assert ran(report)[-2:] == ["16", "matvec_scalar"]


def test_a_wrong_task_runs_and_one_that_crashes_is_left_out(course):
    quantized = ["minillm", "generate", "--quantize", "q8_0", *TINY]
    expected, _ = run(course, *quantized, "--backend", "simd")
    crashing = ("rows * (thread + 1) / threads", "rows * (thread + 1) / threads + 4096")
    write(course, "16", FINISHED | {"exercise.c": edited(crashing)})
    text, report = run(course, *quantized, "--mine")
    assert text == expected
    assert "Your split_rows fails its tests, and is left out." in report
    assert ran(report) == ["16", "sum_lanes,", "half_to_float,", "dot_q8_0"]
    screen, _ = run(course, "pytest", "tests/parity/test_phase4.py", "--mine", "16", status=1)
    assert "chapter 16: split_rows" in screen

    write(course, "16", {"exercise.c": edited((" * scales[b]", " * -scales[b]"))})
    text, report = run(course, *quantized, "--mine")
    assert text != expected
    assert "Your dot_q8_0 fails its tests, and is used anyway." in report


def test_the_parity_test_runs_the_learners_kernels(course):
    parity = ["pytest", "tests/parity/test_phase4.py", "-k", "plain_kernels_match", "--mine", "16"]
    write(course, "16", FINISHED | {"exercise.c": edited(("float sum = 0;", "float sum = 1;"))})
    screen, _ = run(course, *parity, status=1)
    assert "2 failed, 2 passed" in screen


def test_with_no_compiler_there_is_one_message_and_the_rest_works(course, monkeypatch):
    monkeypatch.setenv("CC", "no-such-cc")  # an empty PATH would leave zig
    monkeypatch.delenv("CI", raising=False)
    for files in (stub_files(CHAPTER), FINISHED):
        write(course, "16", files)
        screen, _ = run(course, "pytest", "chapters/16", status=1)
        assert screen.count("cannot run here yet") == 1
        assert "Traceback" not in screen
    screen, _ = run(course, "pytest", "chapters/16", "--solution")
    assert "skipped" in screen
    assert "needs a C compiler" in screen

    write(course, "08", solution_files(COURSE.chapter("08")))
    assert "tasks done" in run(course, "minillm", "progress")[0]
    _, report = run(course, "minillm", "generate", "--mine", *TINY)
    assert ran(report)[0] == "08"
    assert "16" not in ran(report)


def test_the_c_in_the_lesson_is_the_c_that_it_runs():
    lesson, examples = (
        (CHAPTER.folder / name).read_text(encoding="utf-8") for name in ("README.md", "examples.c")
    )
    blocks = [code for language, code, _ in code_blocks(lesson) if language == "c"]
    assert blocks
    assert all(code in examples or code in C for code in blocks)
