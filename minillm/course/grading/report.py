"""One failing case, written out: what is wrong, the input, and both results."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from minillm.backends.tracing import Divergence, first_divergence, with_tracing
from minillm.course.exercises.errors import explain_error
from minillm.course.exercises.loading import Attempt
from minillm.course.grading.cases import Case, Run, run_case
from minillm.course.grading.compare import Part, agreement, wrong_parts
from minillm.course.grading.showing import (
    MARK,
    as_numbers,
    fits_a_grid,
    grid,
    index_text,
    show,
    side_by_side,
    window,
)
from minillm.course.watchdog import printing_limit
from minillm.interfaces import Model

MOST_PARTS = 2
MOST_INPUT_LINES = 10
SHORT_INPUT = 24  # characters


def report(attempt: Attempt, run: Run, *, inputs: bool = True) -> str:
    """Without `inputs`, only the arguments that take a few characters are shown."""
    case, outcome = run
    assert outcome.fault
    if outcome.error:
        lines = [explain_error(outcome.error, attempt.path, describe=_describe)]
    else:
        lines = [outcome.fault.sentence]
        if divergence := _divergence(attempt, case):
            lines.append(str(divergence))
    if run.broken_rule:
        lines.append(f"That breaks this rule: {run.broken_rule}")
    if case.about:
        lines.append(f"The case: {case.about}.")
    arguments = case.arguments(attempt.task)
    data = _inputs({name: value for name, value in arguments.items() if inputs or _is_short(value)})
    if outcome.fault.kind in ("value", "length", "type", "shape"):
        for part in wrong_parts(outcome.value, case.expect, case.tolerance)[:MOST_PARTS]:
            if part.name or not case.naming.observed:
                labelled = part._replace(name=case.naming.label(part.name))
                data += _both_results(labelled, case.tolerance)
    return "\n".join([*lines, *(f"  {line}" for line in data)])


def _is_short(value: Any) -> bool:
    is_plain = isinstance(value, int | float | str | bytes | list | dict)
    return is_plain and len(show(value)) <= SHORT_INPUT


def _describe(value: Any) -> str | None:
    """What a variable held when an error was raised."""
    if isinstance(value, np.ndarray) and (value.ndim > 1 or value.dtype.kind == "f"):
        return f"has shape {list(value.shape)}"
    if isinstance(value, list | tuple | dict | str | bytes) and len(show(value)) > 40:
        return f"is a {type(value).__name__} of length {len(value)}"
    plain = (np.ndarray, np.generic, int, float, list, tuple, dict, str, bytes, type(None))
    return f"is {show(value)}" if isinstance(value, plain) else None


def _rows(values: dict[str, str]) -> list[str]:
    width = max(map(len, values), default=0)
    return [f"{name:<{width}}  {text}" for name, text in values.items()]


def _inputs(arguments: dict[str, Any]) -> list[str]:
    """Small tables as grids, and everything else on a line each."""
    lines: dict[str, str] = {}
    grids: list[list[str]] = []
    for name, value in arguments.items():
        table = as_numbers(value) if isinstance(value, np.ndarray | list) else None
        if table is not None and table.ndim == 3 and len(table) == 1:
            name, table = f"{name}[0]", table[0]
        is_ids = isinstance(value, list) and table is not None and table.dtype.kind == "i"
        if table is not None and fits_a_grid(table) and not is_ids:
            with_it = [*grids, [name, *grid(table)]]
            if len(side_by_side(with_it)) <= MOST_INPUT_LINES:
                grids = with_it
                continue
        if isinstance(value, np.ndarray) and value.ndim > 1 and len(show(value)) > 60:
            lines[name.removesuffix("[0]")] = f"{value.dtype} array of shape {list(value.shape)}"
        elif not isinstance(value, Model):
            lines[name.removesuffix("[0]")] = show(value)
    return _rows(lines) + side_by_side(grids)


def _both_results(part: Part, tolerance: float) -> Iterator[str]:
    yours, expected = as_numbers(part.actual), as_numbers(part.expected)
    if yours is not None and expected is not None and yours.size and expected.size:
        is_table = expected.ndim > 1 or (expected.size > 8 and expected.dtype.kind in "fb")
        is_table |= expected.ndim == 1 and expected.size > 12
        if is_table and yours.shape == expected.shape:
            wrong = ~agreement(yours, expected, tolerance)
            index = window(expected, tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape))))
            yours, expected, wrong = (np.atleast_2d(a[index]) for a in (yours, expected, wrong))
            where = part.name + index_text(index)
            marked = [f"yours{where} ({MARK} is wrong)", *grid(yours, wrong)]
            yield from side_by_side([marked, [f"expected{where}", *grid(expected)]])
            return
        if fits_a_grid(yours) and fits_a_grid(expected):
            titled = (f"yours{part.name}", yours), (f"expected{part.name}", expected)
            yield from side_by_side([[title, *grid(table)] for title, table in titled])
            return
    texts = {f"yours{part.name}": show(part.actual), f"expected{part.name}": show(part.expected)}
    if len(set(texts.values())) == 2 and not all("array of" in text for text in texts.values()):
        yield from _rows(texts)


def _divergence(attempt: Attempt, case: Case) -> Divergence | None:
    """For a scenario that takes a model first: the first layer and op that go wrong."""
    if not case.args or not isinstance(case.args[0], Model) or attempt.function is None:
        return None
    traces = []
    for function in (attempt.task.finished(), attempt.function):
        model, trace = with_tracing(case.args[0], attention=False)
        with printing_limit(0):
            run_case(attempt.task, function, replace(case, args=(model, *case.args[1:])))
        traces.append(trace)
    return first_divergence(traces[0], traces[1])
