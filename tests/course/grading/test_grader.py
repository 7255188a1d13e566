"""What a learner is told about a task that is broken in any way."""

import pytest

from minillm.course import watchdog
from tests.course.harness import ATTENTION, SPLIT, edited, grade_attention


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("return x.reshape(len(x), heads", "'(' was never closed"),
        ("y = 1\n      return y", "unexpected indent"),
        ("x.reshape(-1)", "Is a `return` missing?"),
        ("return x", "has shape [3, 4], and should have [2, 3, 2]"),
        ("return np.stack(np.split(x, heads, 1)) * np.nan", "holds NaN"),
        ("return np.stack(np.split(x, heads, 1)) + 1", "is 1, and should be 0"),
        ("return np.stack(np.split(x, heads, 1)).astype(float)", "should be float32"),
        ("return np.stack(np.split(x, heads, 1)).tolist()", "is of type list"),
        ("y = np.stack(np.split(x, heads, 1)); x[:] = 0; return y", "It changed `x`"),
        ("return undefined_name", "NameError"),
        ("raise SystemExit", "SystemExit"),
        ("raise ValueError('\\x1b[2J')", "ValueError: ?[2J"),
        ("return split_heads(x, heads)", "RecursionError"),
        ("while True: pass", "a loop that never ends"),
        ("import minillm.attention as a; return a.split_heads(x, heads)", "calls the finished"),
    ],
)
def test_one_broken_task_is_reported_once_and_the_rest_pass(body, told, monkeypatch):
    if "while" in body:
        monkeypatch.setattr(watchdog, "CPU_SECONDS", 1.0)
    result, screen = grade_attention(edited(ATTENTION, (SPLIT, f"    {body}\n")))
    assert result.tasks("failed") == ["split_heads"]
    assert len(result.tasks("done")) == 6
    assert told in " ".join(screen.split())
    assert "exercise.py:" in screen
    assert len(screen.splitlines()) <= 24  # one terminal screen


def test_an_error_points_at_its_line():
    source = edited(ATTENTION, (SPLIT, "    y = 0\n    return 1 / y\n"))
    line = source.splitlines().index("    return 1 / y") + 1
    assert f"exercise.py:{line}:  return 1 / y" in grade_attention(source)[1]


@pytest.mark.parametrize("work", ["attention", "helper"])
def test_numpy_may_not_do_the_loops(work):
    call = f"{work}(*(to_array([x]) for x in (q, k, v)), to_array(mask) > 0)[0].tolist()"
    source = edited(ATTENTION, ("    d = len(q[0])\n", f"    return {call}\n"))
    source += "to_array = np.float64\ndef helper(*arrays):\n    return attention(*arrays)\n"
    result, screen = grade_attention(source)
    assert result.tasks("failed") == ["attention_loops"]
    assert "hands the work to NumPy" in " ".join(screen.split())


def test_what_a_failing_task_prints_is_shown():
    _, screen = grade_attention(edited(ATTENTION, (SPLIT, "    print('shape', x.shape)\n")))
    assert screen.count("shape (3, 4)") == 1


def test_a_mistake_is_recognised_in_any_style():
    einsum = 'np.einsum("htd,hsd->hts", q, k)'
    source = edited(ATTENTION, ("q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1])", einsum))
    result, screen = grade_attention(source)
    assert [verdict.mistake for verdict in result.verdicts if verdict.mistake] == ["no_scale"]
    assert "scale left out" in " ".join(screen.split())


@pytest.mark.parametrize("body", ["print(x.shape)\n    {stub}", "{stub}\n    return x"])
def test_a_stub_line_left_in_a_started_task_is_pointed_out(body):
    source = edited(ATTENTION, (SPLIT, f"    {body.format(stub='raise NotImplementedError')}\n"))
    line = source.splitlines().index("    raise NotImplementedError") + 1
    result, screen = grade_attention(source)
    assert result.tasks("failed") == ["split_heads"]
    assert f"exercise.py:{line}:  raise NotImplementedError" in screen
    assert ("(3, 4)" in screen) == ("print" in body)
