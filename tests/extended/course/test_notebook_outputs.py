"""What a notebook's cells show, and what the notebook runner leaves in a notebook."""

import nbclient
import nbformat

from tests.formats.mock_hub import REPO
from tests.formats.test_hub import assert_full_bar
from tools import run_notebooks


def notebook_with(*outputs):
    cell = nbformat.v4.new_code_cell("", outputs=list(outputs), metadata={"execution": {}})
    return nbformat.v4.new_notebook(cells=[cell])


def stream(text, name="stdout"):
    return nbformat.v4.new_output("stream", name=name, text=text)


def test_a_cleaned_notebook_keeps_only_what_is_worth_reading():
    axes = nbformat.v4.new_output("execute_result", {"text/plain": "<Axes: >"})
    notebook = notebook_with(stream("Fetching 50%", "stderr"), stream("42"), axes)
    run_notebooks.clean(notebook)
    assert notebook.cells[0].outputs == [stream("42")]
    assert notebook.cells[0].metadata == {}
    assert notebook.metadata.kernelspec.name == "python3"


def test_a_notebook_may_neither_warn_nor_print_a_local_path():
    warning, path = stream("RuntimeWarning: overflow", "stderr"), stream(__file__)
    assert len(run_notebooks.objections(notebook_with(warning, path, stream("42")))) == 2


def test_notebook_gets_a_bar_and_no_warning(hub):
    cell = nbformat.v4.new_code_cell(f"import minillm; _ = minillm.load({REPO!r}, 'numpy')")
    nbclient.execute(nbformat.v4.new_notebook(cells=[cell]))
    printed = "".join(output.text for output in cell.outputs)
    assert "Warning" not in printed
    assert_full_bar(printed)
