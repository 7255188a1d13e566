"""Loading a learner's WGSL file, so that a compile error costs only the tasks that it touches."""

from pathlib import Path

from minillm.course.c.loading import MOST_ERRORS, Loaded, lost_function
from minillm.course.catalog import Chapter
from minillm.course.wgsl.complaints import explain, line_of
from minillm.course.wgsl.function import ShaderFunction
from minillm.course.wgsl.process import WORKER, DeviceFailed, missing_adapter
from minillm.course.wgsl.source import definitions, is_blank

SUPPLIED_PART = "Has a supplied part of the file, or a task's first line, been changed?"


def version(chapter: Chapter, task: str, source: str, path: Path) -> ShaderFunction:
    """The task as it stands in `source`. Nothing is compiled until it is called."""
    assert chapter.kernel_solution
    finished = chapter.kernel_solution.read_text(encoding="utf-8")
    return ShaderFunction(task, source, path, finished, tuple(t.name for t in chapter.tasks))


def load_wgsl(chapter: Chapter, source: str, path: Path) -> Loaded:
    """A file in which no task is started needs no GPU."""
    source = source.replace("\r\n", "\n")
    found = {function.name: function for function in definitions(source)}
    loaded = Loaded(lines={name: function.line for name, function in found.items()})
    for name in (task.name for task in chapter.tasks if task.in_wgsl):
        if name not in found:
            loaded.faults[name] = lost_function(name, path)
        elif not is_blank(found[name]):
            while (fault := _fault(function := version(chapter, name, source, path))) and fault[1]:
                if len(loaded.problems) == MOST_ERRORS:
                    break
                loaded.problems.append(fault[0])
                lines = source.split("\n")
                source = "\n".join([*lines[: fault[1] - 1], "", *lines[fault[1] :]])
            if fault:
                loaded.faults[name] = fault[0]
            else:
                loaded.functions[name] = function
    return loaded


def _fault(function: ShaderFunction) -> tuple[str, int | None] | None:
    """Why the task cannot run. With a line, that line is in no function, and can be left out."""
    if obstacle := missing_adapter():
        return obstacle, None
    shader = function.alone
    functions = definitions(shader.text)
    if broken := next((found for found in functions if not found.balanced), None):
        return f"{broken.brace_fault}\n{shader.place(broken.line)}", None
    try:
        complaint = WORKER.ask("complaint", shader.text)
    except DeviceFailed as error:
        return str(error), None
    if complaint is None:
        return None
    line = line_of(complaint)
    if line is None or not shader.text.split("\n")[line - 1].strip():
        return f"{explain(complaint)}\nThe compiler does not say on which line.", None
    message = f"{explain(complaint)}\n{shader.place(line)}"
    if line > shader.own_lines:
        return f"{message}\n{SUPPLIED_PART}", None
    in_a_function = any(found.line <= line <= found.last_line for found in functions)
    return message, None if in_a_function else line
