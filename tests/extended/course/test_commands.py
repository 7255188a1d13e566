"""The course's commands, in a folder that `minillm init` laid out."""

import json
import re

import pytest

from minillm.cli.main import main
from minillm.course.hints import read_hints
from tests.course.harness import ATTENTION, NO_SCALE, run_pytest, write_exercise

TINY = ["-m", "reference/checkpoints/storyteller", "--max-tokens", "12", "Once upon a time"]


def test_only_the_bare_command_from_the_root_ignores_the_exercise(course_folder):
    write_exercise(course_folder, NO_SCALE)
    inside = run_pytest(cwd=course_folder / "chapters/03")
    assert inside.returncode == 1
    assert "Testing your code in exercise.py" in inside.stdout
    assert "6 of 7 tasks done" in inside.stdout
    assert "python3 run.py minillm hint 03" in inside.stdout
    for arguments in (["-k", "TestAttention"], ["--solution", "chapters/03"]):
        finished = run_pytest(*arguments)
        assert finished.returncode == 0, finished.stdout
        assert "Testing the finished modules" in finished.stdout


def test_a_breakpoint_stops_in_the_learners_function(course_folder):
    line = "    positions = np.arange(tokens)\n"
    write_exercise(course_folder, (line, f"    breakpoint()\n{line}"))
    run = run_pytest("chapters/03", "-k", "test_three_tokens", typed="p tokens * 1111\nc\n")
    assert "3333" in run.stdout
    assert run.returncode == 0


def test_a_phase_does_not_pass_with_tasks_not_started(course_folder):
    write_exercise(course_folder)
    run = run_pytest("--mine", "tests/parity/test_phase1.py")
    assert run.returncode == 1
    assert "chapter 02: embedding" in run.stdout
    assert "chapter 03" not in run.stdout


@pytest.mark.parametrize(
    ("chosen", "unfinished"), [("all", "01 02 04 05 06"), ("03,05", "05"), ("chapters/05", "05")]
)
def test_pytest_takes_the_same_chapters_after_mine_as_the_commands(
    course_folder, chosen, unfinished
):
    write_exercise(course_folder)
    run = run_pytest("--mine", chosen, "tests/parity/test_phase1.py")
    assert run.returncode == 1
    assert re.findall(r"chapter (\d\d):", run.stdout) == unfinished.split()
    assert "Testing" not in run.stdout  # no chapter's tests were collected


def test_an_interrupted_run_passes_nothing_and_is_not_remembered(course_folder, capsys):
    ctrl_c = "if os.path.exists('ctrl-c'): raise KeyboardInterrupt"
    write_exercise(
        course_folder, ("    d = len(q[0])\n", f"    import os\n    {ctrl_c}\n    d = len(q[0])\n")
    )
    (course_folder / "ctrl-c").touch()
    assert "✓" not in run_pytest("chapters/03").stdout
    assert main(["hint", "3"]) == 0
    (course_folder / "ctrl-c").unlink()
    assert main(["hint", "3"]) == 0
    assert "Every task of chapter 03 passes" in capsys.readouterr().out


def test_progress_and_hint_lead_to_the_failing_task(course_folder, capsys):
    write_exercise(course_folder, NO_SCALE)
    assert main(["progress", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["done"], report["next"]) == (6, {"chapter": "03", "task": "attention"})
    assert report["chapters"][2]["tasks"][2]["mistake"] == "no_scale"
    for name, hint in zip(
        ("3", "03", "chapters/03/"), read_hints(ATTENTION)["attention"], strict=True
    ):
        assert main(["hint", name]) == 0
        assert hint in capsys.readouterr().out
    assert main(["hint", "3", "--answer"]) == 0
    assert capsys.readouterr().out.startswith("def attention(")


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["hint", "99"], "no chapter '99'"),
        (["hint", "3", "nothing"], "Its tasks: attention_loops"),
        (["reset", "0"], "has no exercise"),
        (["init", "README.md"], "Cannot lay the course out"),
        (["generate", "hi", "--mine", "77"], "no chapter '77'"),
        (["hint", "own_engine"], "There is also: own-engine"),
        (["hint", "own-engine", "nothing"], "Its tasks: safetensors"),
        (["demo", "own-engine"], "cannot write text yet"),
        (["demo", "own-engine", "--mine", "03"], "Leave out --mine"),
        (["generate", "--mine", "own-engine", "hi"], "minillm demo own-engine"),
    ],
)
def test_bad_input_gets_one_message(course_folder, capsys, arguments, told):
    assert main(arguments) == 2
    assert told in capsys.readouterr().err


@pytest.mark.parametrize(("verb", "name"), [("hint", "hints.md"), ("demo", "demo.py")])
def test_a_deleted_course_file_gets_one_message(course_folder, capsys, verb, name):
    (course_folder / "chapters/01" / name).unlink()
    assert main([verb, "1"]) == 2
    assert f"chapters/01/{name} is missing" in capsys.readouterr().err


def test_what_an_exercise_prints_on_loading_stays_out_of_the_result(course_folder, capsys):
    write_exercise(course_folder, ("import math\n", "import math\nprint('trying it out')\n"))
    assert main(["generate", "--mine", "--json", *TINY]) == 0
    text, notes = capsys.readouterr()
    assert json.loads(text)["finish_reason"] == "length"
    assert "trying it out" in notes


def test_mine_runs_the_learners_code_and_says_so(course_folder, capsys):
    assert main(["generate", "--backend", "numpy", *TINY]) == 0
    right = capsys.readouterr().out
    write_exercise(course_folder)
    assert main(["generate", "--mine", *TINY]) == 0
    text, notes = capsys.readouterr()
    assert text == right
    assert "multi_head_attention" in notes.split("Your code that ran:")[1].split("Not needed")[0]

    write_exercise(course_folder, ("return weights @ v", "return -weights @ v"))
    assert main(["generate", "--mine", "03", *TINY]) == 0
    text, notes = capsys.readouterr()
    assert text != right
    assert "Your attention fails its tests" in notes

    write_exercise(course_folder, ("return weights @ v", "return weights @ w"))
    assert main(["generate", "--mine", *TINY]) == 2
    assert "chapters/03/exercise.py:" in capsys.readouterr().err


def test_the_project_has_hints_and_can_be_reset(course_folder, capsys):
    path = course_folder / "chapters/own-engine/exercise.py"
    blank = path.read_bytes()
    assert main(["hint", "chapters/own-engine/"]) == 0
    assert "safetensors, hint 1 of 3" in capsys.readouterr().out
    path.write_bytes(b"work")
    assert main(["reset", "own-engine"]) == 0
    assert (path.read_bytes(), path.with_suffix(".py.1.bak").read_bytes()) == (blank, b"work")


def test_doctor_gives_the_cure_for_a_missing_compiler(monkeypatch, capsys):
    monkeypatch.setenv("CC", "no-such-compiler")
    assert main(["doctor"]) == 1
    assert "Correct CC or unset it." in capsys.readouterr().out
