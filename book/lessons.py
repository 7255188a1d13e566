"""What a lesson gains in the book: Run buttons, the exercise, and notes on what runs locally."""

from collections import defaultdict
from collections.abc import Iterator

from markdown_it.token import Token

from book.markup import LOCAL_SET_UP, MARKDOWN, local_note, styled, template
from book.python.lessons import has_editor, lesson_blocks, page_notes
from minillm.course.catalog import Chapter
from minillm.course.exercises.stubs import answer, stub_files
from minillm.course.hints import read_hints

EDITOR_HEADING, EDITOR_ANCHOR = "Write them here", "write-them-here"

Addition = tuple[int, str]  # the line of the lesson before which it goes, and its Markdown


def lesson_page(unit: Chapter, text: str) -> str:
    tokens, lines = MARKDOWN.parse(text), text.split("\n")
    additions = [*_block_tools(unit, tokens)]
    additions += _exercise(unit, tokens) if has_editor(unit) else [(1, local_note(_needs(unit)))]
    before: defaultdict[int, str] = defaultdict(str)
    for line, markdown in additions:
        before[line] += markdown
    return "\n".join(before[number] + line for number, line in enumerate(lines))


def _block_tools(unit: Chapter, tokens: list[Token]) -> Iterator[Addition]:
    fences = [token for token in tokens if token.type == "fence" and token.info == "python"]
    explained = set()
    for fence, block in zip(fences, lesson_blocks(unit), strict=True):
        assert fence.map
        if block.obstacle is None:
            yield fence.map[1], template("block.html", chapter=unit.number)
        else:  # each reason is given in full once
            reason = "Run this on your computer." if block.obstacle in explained else block.obstacle
            explained.add(block.obstacle)
            yield fence.map[1], styled("block-tools", f"{reason} [How to set up]({LOCAL_SET_UP})")


def _exercise(unit: Chapter, tokens: list[Token]) -> list[Addition]:
    """The editor goes at the end of "Your tasks", which "The payoff" follows."""
    heading = next(token for token in tokens if token.content == "The payoff")
    assert heading.map
    hints = read_hints(unit)
    tasks = [
        {
            "name": task.name,
            "hints": [MARKDOWN.render(hint) for hint in hints[task.name]],
            "answer": answer(unit, task),
        }
        for task in unit.tasks
    ]
    workbench = template(
        "workbench.html",
        chapter=unit.number,
        blank=stub_files(unit)["exercise.py"],
        tasks=tasks,
        notes=page_notes(unit),
    )
    commands = local_note(
        f"In this page, [a tiny model](#{EDITOR_ANCHOR}) runs on your code. The commands below "
        f"run in a terminal{', and need a real model' if _needs_real_model(unit) else ''}."
    )
    return [(heading.map[0], f"## {EDITOR_HEADING}\n{workbench}"), (heading.map[1], commands)]


def _needs_real_model(unit: Chapter) -> bool:
    return not (unit.root / unit.route.get("model", "")).exists()


def _needs(unit: Chapter) -> str:
    files = stub_files(unit)
    if "exercise.c" in files:
        return "The tasks on this page need a C compiler, so they do not run in the browser."
    if "exercise.wgsl" in files:
        return (
            "The tasks on this page do not run in the browser. "
            "They run on your own computer, with or without a GPU."
        )
    if not unit.tasks:
        return (
            "You can read this chapter with nothing installed, because it shows the results of its "
            "code. To run the code you need a real model, which is too large for the browser."
        )
    if _needs_real_model(unit) or unit.standalone:
        return "The work on this page needs a real model, which is too large for the browser."
    return "The tasks on this page do not run in the browser."
