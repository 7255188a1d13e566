"""Many versions of one C task in a single program, since a compiler is slow to start."""

import re

from minillm.backends.c.build import CompileError
from minillm.course.c.compiling import program
from minillm.course.c.function import CFunction, probed_text
from minillm.course.c.source import at_line, definition

MOST_TRIES = 5
AT_FAULT = re.compile(r"version(\d+)\.c:\d+:\d+(?:: error|:$)", re.MULTILINE)
# An error may lie in a macro, or in an intrinsic that the CPU lacks. Then a note names the version.
NOTED = re.compile(r"version(\d+)\.c:\d+:\d+: note")


def compile_versions(
    source: str, finished: str, task: str, texts: dict[int, str]
) -> dict[int, CFunction]:
    """`texts` are definitions of the task, to stand in `source`. Keeps those that compile."""
    for _ in range(MOST_TRIES):
        if not texts:
            break
        # Each version claims to be a file of its own, so that an error names its version.
        labelled = [(task, at_line(1, f"version{key}.c") + text) for key, text in texts.items()]
        probed = probed_text(source, finished, labelled)
        try:
            program(probed)
        except CompileError as error:
            named = AT_FAULT.findall(error.output) or NOTED.findall(error.output)
            if not named:
                break
            texts = {key: text for key, text in texts.items() if str(key) not in named}
        else:
            head = definition(finished, task)
            old = definition(source, task)
            return {
                key: CFunction(head, old.replaced(source, text), probed, n)
                for n, (key, text) in enumerate(texts.items())
            }
    return {}
