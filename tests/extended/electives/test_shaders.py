"""The elective gpu: faults that leave the result right, compile errors, --mine and its backend.

It needs wgpu and an adapter. test_chapters.py has the checks that every chapter gets.
"""

import sys
from pathlib import Path

import numpy as np
import pytest

import minillm
from minillm.backends import create_backend, shaders
from minillm.backends.numpy import NumpyOps
from minillm.cli.main import main
from minillm.course.catalog import read_course
from minillm.course.exercises.stubs import solution_files, stub_files
from minillm.course.layout import lay_out
from minillm.course.mine import running_mine
from minillm.course.wgsl import process
from minillm.course.wgsl.faults import ShaderFault
from minillm.course.wgsl.loading import load_wgsl, version
from minillm.course.wgsl.source import definition, with_body
from minillm.encodings import encode
from minillm.interfaces import Matrix
from tests.course.harness import COURSE, ROOT, grade_files

ELECTIVE = COURSE.chapter("gpu")
FINISHED = solution_files(ELECTIVE)
WGSL = FINISHED["exercise.wgsl"]
KERNELS = [task.name for task in ELECTIVE.tasks if task.in_wgsl]
PATH = Path("exercise.wgsl")


def edited(old, new, text=WGSL):
    assert text.count(old) == 1, old
    return text.replace(old, new)


def place(text, marker):
    (found,) = [(n, line) for n, line in enumerate(text.split("\n"), 1) if marker in line]
    return f"exercise.wgsl:{found[0]}:  {found[1].strip()}"


def verdicts(text, *options):
    result, _ = grade_files(ELECTIVE, FINISHED | {"exercise.wgsl": text}, *options)
    return {verdict.task: verdict for verdict in result.verdicts}


def run_body(body, declarations=""):
    """Two workgroups of 64 threads, on x and y [2, 64]. `i` is the thread's own element."""
    body = f"\nlet i = 64 * group.y + thread;\n{body}\n}}"
    text = with_body(WGSL, "rms_norm", body) + declarations
    x = np.arange(128, dtype=np.float32).reshape(2, 64)
    return version(ELECTIVE, "rms_norm", text, PATH)((1, 2), x, 64)


SWAP = "partial[thread] = x[i]; {} y[i] = partial[thread ^ 1];"
# Neighbouring threads run in step on every adapter, so most of these give the right numbers.
FAULTS = {
    "a race within a subgroup": (SWAP.format(""), "missing_barrier"),
    "a barrier for the wrong memory": (SWAP.format("storageBarrier();"), "missing_barrier"),
    "a barrier that no thread reaches": (
        SWAP.format("if size.tokens == 0 { workgroupBarrier(); }"),
        "missing_barrier",
    ),
    "a race on a single number": ("if thread == 0 { total = 1; } y[i] = total;", "missing_barrier"),
    "every thread adds to one number": ("total += x[i]; y[i] = 0;", "same_element"),
    "a barrier in each branch": (
        "if thread < 32 { workgroupBarrier(); } else { workgroupBarrier(); } y[i] = 0;",
        "barrier_skipped",
    ),
    "a barrier in a loop that is longer for some": (
        "for (var c = thread; c < 70; c += 64) { workgroupBarrier(); } y[i] = 0;",
        "barrier_skipped",
    ),
    "a read whose value is ignored": ("y[i] = x[i] + 0 * x[i + 1];", "read_out_of_bounds"),
    "a negative index": ("y[i] = x[i32(i) - 1];", "read_out_of_bounds"),
    "a column past the end of a tile's row": ("y[i] = x_tile[0][thread];", "read_out_of_bounds"),
    "an access in a helper": ("y[i] = fetch(i + 1);", "read_out_of_bounds"),
    "a name that is hidden only for a while": (
        "for (var x = 0; x < 1; x++) { } { let x = 1; } y[i] = x[i + 1];",
        "read_out_of_bounds",
    ),
    "two workgroups write the same value": ("y[thread] = 1;", "workgroups_overlap"),
    "a read of another thread's result": ("y[i] = 1; y[i] += y[i ^ 1];", "missing_barrier"),
    "a result that is left out": ("if i != 70 { y[i] = 1; }", "result_not_written"),
    "shared memory that is taken for 0": (
        "partial[thread] += x[i]; y[i] = partial[thread];",
        "shared_memory_not_written",
    ),
    "an endless loop": ("loop { y[i] = x[i]; }", "endless_loop"),
}
MORE = "var<workgroup> total: f32; fn fetch(at: u32) -> f32 { return x[at]; }"


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_whatever_the_result(name):
    body, kind = FAULTS[name]
    with pytest.raises(ShaderFault) as raised:
        run_body(body, MORE)
    assert raised.value.kind == kind


RIGHT = {
    "a guard before &&": ("y[i] = x[i]; if i + 1 < 128 && x[i + 1] < 0 { y[i] = 0; }", ""),
    "a local array that hides w": ("var w: array<f32, 4>; w[3] = x[i]; y[i] = w[3];", ""),
    "a parameter that hides y": (
        "y[i] = f(vec2f(x[i]));",
        "fn f(y: vec2f) -> f32 { return y[1]; }",
    ),
    "unwritten shared memory that is not used": ("y[i] = select(partial[3], x[i], i < 999);", ""),
    "an index that is itself read": ("y[u32(x[u32(x[i])])] = x[i];", ""),
    "an & that is not an address": ("y[i] = x[127 & u32(x[i])];", ""),
    "results exchanged through y": (
        "y[i ^ 1] = x[i ^ 1]; storageBarrier(); y[i] *= 1;",
        "",
    ),
    "atomics": (
        "atomicStore(&count, 0u); workgroupBarrier(); atomicAdd(&count, 1u);"
        "workgroupBarrier(); y[i] = x[i] * f32(atomicLoad(&count) / 64);",
        "var<workgroup> count: atomic<u32>;",
    ),
    "two threads in one struct": (
        "if thread == 0 { two[0].a = 1; } if thread == 1 { two[0].b = 1; } y[i] = x[i];",
        "struct Two { a: f32, b: f32 } var<workgroup> two: array<Two, 2>;",
    ),
    "an array of vectors": (
        "fours[thread].z = x[i]; workgroupBarrier(); y[i ^ 1] = fours[thread ^ 1][2];",
        "var<workgroup> fours: array<vec4<f32>, THREADS>;",
    ),
    "code in comments": ("/* y[999] = 1; loop { */ y[i] = x[i]; // workgroupBarrier(); }", ""),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_code_has_no_fault(name):
    np.testing.assert_array_equal(run_body(*RIGHT[name]).y.ravel(), np.arange(128))


def test_a_race_is_shown_with_both_its_lines():
    text = edited("value;\n    workgroupBarrier();", "value;")
    verdict = verdicts(text, "-k", "workgroup_sum")["workgroup_sum"]
    assert verdict.mistake == "missing_barrier"
    assert place(text, "partial[thread] = value") in verdict.message
    assert place(text, "partial[thread] +=") in verdict.message


def test_a_race_in_a_tile_is_shown_with_two_axes():
    text = edited("workgroupBarrier(); // the tiles are full", "")
    message = verdicts(text, "-k", "matmul", "-x")["matmul"].message
    assert "thread (local.x=1, local.y=0) writes `x_tile[0][1]`" in message


def test_the_endless_loop_is_shown_and_not_the_one_inside_it():
    text = edited("start += TILE", "start *= TILE")
    verdict = verdicts(text, "-k", "matmul", "-x")["matmul"]
    assert (verdict.slip, verdict.unsafe) == ("endless_loop", True)
    assert place(text, "start *= TILE") in verdict.message


def test_right_results_fail_if_the_threads_do_not_share():
    loop = """{
        var sum = 0.0;
        for (var c = 0u; c < size.inputs; c++) {
            sum += x[token * size.inputs + c] * w[row * size.inputs + c];
        }
        y[token * size.outputs + row] = sum;
    }}"""
    text = with_body(
        WGSL, "matvec", "let row = group.x; let token = group.y; if thread == 0" + loop
    )
    start = "let row = 16 * group.x + local.x; let token = 16 * group.y + local.y;"
    text = with_body(text, "matmul", f"{start} if row < size.outputs && token < size.tokens {loop}")
    found = verdicts(text, "-k", "test_matvec_shares or test_matmul_shares")
    assert "one thread reads 576 of a row's 576" in found["matvec"].message
    assert "reads x and w 16,384 times, where tiles would need 1,024" in found["matmul"].message


@pytest.mark.parametrize(
    ("task", "right", "slip", "advice"),
    [
        ("swiglu", "let token = id.y;", "token = id.y;", "needs `let` or `var`"),
        ("swiglu", "let gate =", "float gate =", "begins with `let` or `var`"),
        ("workgroup_sum", "partial[0];", "partial[64];", "index 64 is out of bounds"),
        ("rms_norm", "/ f32(size.inputs);", "/ size.inputs;", "can't work with f32 and u32"),
        ("rms_norm", "+= value * value", "+= value ** 2", "has no **"),
        ("rms_norm", "let value =", "thread += 1; let value =", "Declare a `var`"),
        ("matvec_q8_0", "word, 8 * i,", "word, 8 * i32(i),", "must be u32"),
        ("matmul", "var k = 0u; k < TILE", "var k = 0; k < TILE", "`var i = 0u;`"),
        ("matmul", "tokens && row", "tokens and row", "as &&"),
    ],
)
def test_a_compile_error_has_its_line_and_fails_only_its_task(task, right, slip, advice):
    text = edited(right, slip)
    loaded = load_wgsl(ELECTIVE, text.replace("\n", "\r\n"), PATH)
    assert (list(loaded.faults), loaded.problems) == ([task], [])
    assert place(text, slip) in loaded.faults[task]
    assert advice in loaded.faults[task]
    assert {*loaded.functions, task} == set(KERNELS)


def test_errors_in_a_helper_in_braces_and_between_functions():
    text = edited("return g / (1.0", "return oops / (1.0")
    text = edited("        sum += scales", "    if true {\n        sum += scales", text)
    text = edited("const TILE = 16u;", "const TILE = 16u;\nvar<workgroup> mine: float;", text)
    loaded = load_wgsl(ELECTIVE, text, PATH)
    assert list(loaded.faults) == ["swiglu", "matvec_q8_0"]
    assert place(text, "oops") in loaded.faults["swiglu"]
    assert "not every { has its }" in loaded.faults["matvec_q8_0"]
    assert [place(text, "mine: float") in problem for problem in loaded.problems] == [True]


@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        pytest.param("os.abort()", "driver crashed", marks=pytest.mark.slow),
        pytest.param("time.sleep(600)", "no answer in 1 seconds", marks=pytest.mark.slow),
        ("worker._device().destroy()", "GPU's driver"),
    ],
)
def test_a_crash_a_hang_or_a_lost_device_fails_only_its_task(trouble, message, monkeypatch):
    """The worker is the real one, except that it gets into trouble when it runs swiglu."""
    script = f"""if True:
        import os, time
        from minillm.course.wgsl import worker
        def run(text, kernel, *rest, run=worker.run):
            if kernel == "swiglu":
                {trouble}
            return run(text, kernel, *rest)
        worker.run = run
        worker.serve()"""
    worker, ask = process.Worker(), process.Worker.ask

    def ask_ours(_, function, *arguments):
        hangs = "sleep" in trouble and arguments[1:2] == ("swiglu",)
        monkeypatch.setattr(process, "WALL_SECONDS", 1 if hangs else 45)
        return ask(worker, function, *arguments)

    monkeypatch.setattr(process, "COMMAND", [sys.executable, "-c", script])
    monkeypatch.setattr(process.Worker, "ask", ask_ours)
    try:
        found = verdicts(WGSL, "-k", "swiglu or twice")
    finally:
        worker.stop()
    assert message in found["swiglu"].message
    assert (found["swiglu"].unsafe, found["workgroup_sum"].state) == (True, "done")


def test_under_mine_the_model_runs_on_the_tasks_that_are_safe(tmp_path):
    text = stub_files(ELECTIVE)["exercise.wgsl"]
    wrong = edited("silu(gate) * up", "silu(gate) * up * 2")
    wrong = edited("thread == 0 {", "true {", wrong[: wrong.index("// The same as matvec")])
    for name in ("swiglu", "workgroup_sum", "matvec"):
        text = with_body(text, name, definition(wrong, name).body)
    lay_out(tmp_path, update=False)
    (tmp_path / "chapters/gpu/exercise.wgsl").write_text(text, encoding="utf-8")

    class DoubledSwiglu(NumpyOps):
        def swiglu(self, gate_up):
            return 2 * super().swiglu(gate_up)

    def logits(backend):
        return minillm.load(ROOT / "reference/checkpoints/llama", backend).logits([1, 2, 3])

    notes = []
    with running_mine("gpu", notes.append, read_course(tmp_path)) as mine:
        theirs = logits(mine.backend())
    np.testing.assert_allclose(theirs, logits(DoubledSwiglu()), atol=2e-3)
    assert notes[0].startswith("Your swiglu fails its tests, and is used anyway.")
    assert notes[1].startswith("Your matvec fails its tests, and is left out.")
    assert mine.tasks(called=True) == {"gpu": ["swiglu", "workgroup_sum"]}


@pytest.mark.slow
def test_grade_takes_a_wgsl_file(tmp_path):
    text = stub_files(ELECTIVE)["exercise.wgsl"]
    body = definition(edited("column >= size", "column > size"), "swiglu").body
    (tmp_path / "ada.wgsl").write_text(with_body(text, "swiglu", body), encoding="utf-8")
    assert main(["grade", str(tmp_path), "--csv", str(tmp_path / "marks.csv")]) == 0
    marks = (tmp_path / "marks.csv").read_text(encoding="utf-8")
    assert '"ada","gpu","swiglu","failed","catalogue","no_bounds_check"' in marks


@pytest.mark.parametrize(
    ("family", "quantize"), [("gpt2", None), ("qwen2", None), ("qwen3", None), ("llama", "q8_0")]
)
def test_the_backend_gives_the_logits_of_numpy(family, quantize):
    folder = ROOT / "reference/checkpoints" / family
    ours, theirs = (minillm.load(folder, backend, quantize) for backend in ("shaders", "numpy"))
    for ids in [3, 1, 4], list(range(1, 20)):  # matvec, and matmul
        np.testing.assert_allclose(ours.logits(ids), theirs.logits(ids), atol=2e-3)


@pytest.mark.parametrize("kind", ["f16", "q8_0"])
@pytest.mark.parametrize("limit", [("MOST_WORKGROUPS", 8), ("MOST_BYTES", 1000)])
def test_the_backend_cuts_what_one_dispatch_cannot_take(kind, limit, monkeypatch):
    monkeypatch.setattr(shaders, *limit)
    rng, ops, reference = np.random.default_rng(0), create_backend("shaders"), NumpyOps()
    x, w, bias = (rng.normal(size=shape).astype("f4") for shape in [(11, 64), (21, 64), 21])
    matrix, rows = encode(Matrix.from_floats(w), kind), np.array([20, 0, 7])
    layer, expected = ops.prepare([matrix], bias), reference.prepare([matrix], bias)
    assert len(layer.parts) > 1
    np.testing.assert_allclose(ops.linear(x, layer), reference.linear(x, expected), atol=1e-4)
    some = ops.linear(x, ops.select(layer, rows))
    np.testing.assert_allclose(some, reference.linear(x, expected)[:, rows], atol=1e-4)
    np.testing.assert_array_equal(ops.embed(rows, layer), reference.embed(rows, expected))
    assert ops.linear(x[:0], layer).shape == (0, 21)


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--quantize", "q8_0"]], ids=["floats", "q8_0"])
def test_smollm2_on_the_learners_shaders(options, smollm2_folder, course_folder, capsys):
    """The lesson's commands. Their prompt has 8 tokens, so its pass uses matmul."""
    for name, text in FINISHED.items():
        (course_folder / "chapters/gpu" / name).write_text(text, encoding="utf-8")
    command = ["generate", "The largest planet in the solar system is", "--max-tokens", "3"]
    assert main([*command, *options, "--backend", "numpy"]) == 0
    expected = capsys.readouterr().out
    assert main([*command, *options, "--mine", "gpu"]) == 0
    screen = capsys.readouterr()
    assert "Jupiter" in screen.out == expected
    products = "matvec_q8_0" if options else "matvec, matmul"
    assert f"gpu  workgroup_counts, swiglu, workgroup_sum, rms_norm, {products}\n" in screen.err
