"""`minillm init` and `minillm reset` never lose a learner's work."""

import shutil

from minillm.cli.main import main
from minillm.course import layout
from tests.course.harness import COURSE, NO_SCALE, write_exercise


def test_reset_keeps_every_version(course_folder):
    stub = (course_folder / "chapters/03/exercise.py").read_bytes()
    first = write_exercise(course_folder).read_bytes()
    assert main(["reset", "3"]) == 0
    path = write_exercise(course_folder, NO_SCALE)
    second = path.read_bytes()
    assert main(["reset", "3"]) == main(["reset", "3"]) == 0
    assert path.read_bytes() == stub
    assert [backup.read_bytes() for backup in sorted(path.parent.glob("*.bak"))] == [first, second]


def test_update_refreshes_only_what_the_learner_left_alone(course_folder, monkeypatch, capsys):
    work = write_exercise(course_folder).read_bytes()
    names = ["chapters/03/exercise.py", "chapters/02/exercise.py", "chapters/03/README.md"]
    monkeypatch.setattr(layout, "material", lambda: dict.fromkeys([*names, "new.md"], b"newer"))
    assert main(["init", "."]) == 0
    assert (course_folder / "new.md").exists()
    assert b"newer" not in [(course_folder / name).read_bytes() for name in names]
    assert main(["init", ".", "--update"]) == 0
    assert [(course_folder / name).read_bytes() for name in names] == [work, b"newer", b"newer"]
    assert names[0] in capsys.readouterr().out


def test_update_removes_only_untouched_pages_that_the_manual_dropped(tmp_path, monkeypatch, capsys):
    old = ["docs/dropped.md", "docs/annotated.md", "docs/current.md", "chapters/dropped.md"]
    monkeypatch.setattr(layout, "material", lambda: dict.fromkeys(old, b"ours"))
    assert main(["init", str(tmp_path)]) == 0
    (tmp_path / "docs/annotated.md").write_bytes(b"ours, with a note")
    (tmp_path / "docs/own.md").write_bytes(b"ours")
    monkeypatch.setattr(layout, "material", lambda: {"docs/current.md": b"ours"})
    assert main(["init", str(tmp_path)]) == 0
    assert (tmp_path / "docs/dropped.md").exists()
    assert main(["init", str(tmp_path), "--update"]) == 0
    left = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.md")}
    assert left == {*old[1:], "docs/own.md"}
    assert "docs/dropped.md" in capsys.readouterr().out


def test_without_its_manifest_update_overwrites_nothing(course_folder):
    work = write_exercise(course_folder).read_bytes()
    (course_folder / layout.MANIFEST).write_text("{", encoding="utf-8")
    assert main(["init", ".", "--update"]) == main(["init", ".", "--update"]) == 0
    assert (course_folder / "chapters/03/exercise.py").read_bytes() == work


def test_a_folder_from_before_the_project_works_and_gains_it(course_folder, capsys):
    for unit in COURSE.named:
        shutil.rmtree(course_folder / "chapters" / unit.number)
    assert main(["progress"]) == 0
    assert main(["hint", "own-engine"]) == 2
    assert "minillm init . --update" in capsys.readouterr().err
    assert main(["init", "."]) == main(["hint", "own-engine"]) == 0
