"""The shared plots, and the labels on them."""

import warnings

import matplotlib
import numpy as np
import pytest
from PIL import Image

import minillm
from minillm.viz import plots
from minillm.viz.labels import token_texts, visible, word

AWKWARD = ["$x$", r"$\nosuch{$", "<script>", "\n", "語", "🙂", "\x1b[2J", " "]


@pytest.fixture(autouse=True)
def no_window():
    matplotlib.use("agg")
    yield
    plots.plt.close("all")


@pytest.mark.parametrize(
    ("token", "label", "as_word"),
    [
        (" cat", "␣cat", "cat"),
        ("two words ", "two words␣", "two words␣"),
        ("  ", "␣␣", "␣␣"),
        ("\r\n\t", "\\r↵⇥", "\\r↵⇥"),
        ("\x1b[2J\u202e\xa0", "\\x1b[2J\\u202e\\xa0", "\\x1b[2J\\u202e\\xa0"),
        ("語é", "語é", "語é"),
    ],
)
def test_labels_leave_nothing_invisible(token, label, as_word):
    assert (visible(token), word(token)) == (label, as_word)


def test_tokens_that_cut_a_character_each_show_it(checkpoints):
    tokenizer = minillm.load_tokenizer(checkpoints / "gpt2")
    texts = token_texts(tokenizer, tokenizer.encode("a語b"))
    assert texts == ["a", "語(1/3)", "語(2/3)", "語(3/3)", "b"]
    assert token_texts(tokenizer, tokenizer.encode("a語")[:-1]) == ["a", "\ufffd", "\ufffd"]


def test_awkward_labels_are_drawn_as_text_without_a_warning(tmp_path):
    fig, (left, middle, right) = plots.figure(1, 3, size=(12, 4))
    plots.heat_map(np.eye(8), AWKWARD, AWKWARD, title=AWKWARD[1], numbers=".0f", ax=left)
    plots.bar_chart(AWKWARD, range(8), title="語", ax=middle)
    plots.line_chart([1, 2], dict.fromkeys(AWKWARD, (1, 10)), log_y=True, ax=right)
    with warnings.catch_warnings(action="error"):
        # matplotlib 3.9 uses names that pyparsing has deprecated since.
        warnings.filterwarnings("ignore", ".*deprecated.* use ", DeprecationWarning)
        plots.save(tmp_path / "plot.png", fig)
    assert [t.get_text() for t in left.get_yticklabels()][:4:2] == [r"\$x\$", "<script>"]
    with Image.open(tmp_path / "plot.png") as picture:
        assert picture.mode == "P"
        assert min(picture.convert("RGB").getpixel((0, 0))) == 255


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.heat_map(np.zeros((2, 3, 4))), r"given shape \[2, 3, 4\]"),
        (lambda: plots.heat_map(None), "given None"),
        (lambda: plots.heat_map([[1, 2], [3]]), "rows of equal length"),
        (lambda: plots.heat_map([[1, np.nan]]), r"NaN or infinite, the first at \[0, 1\]"),
        (lambda: plots.heat_map(np.eye(2), "abc"), "2 rows with 3 labels"),
        (lambda: plots.bar_chart([], []), r"given shape \[0\]"),
        (lambda: plots.bar_chart("a", [-np.inf]), "NaN or infinite"),
        (lambda: plots.line_chart([1, 2], {"time": [1]}), "time: it has 1 values"),
    ],
)
def test_what_cannot_be_drawn_gets_a_plain_message(draw, message):
    with pytest.raises(minillm.MinillmError, match=message) as caught:
        draw()
    assert caught.value._render_traceback_() == [str(caught.value)]
    assert plots.plt.get_fignums() == []
