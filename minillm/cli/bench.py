"""`minillm bench`: how fast a model runs here, and how near that is to the machine's limit."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Annotated

from minillm.cli import options, terminal
from minillm.cli.bench_screens import describe, describe_ladder
from minillm.course.invocation import command
from minillm.errors import MinillmError

if TYPE_CHECKING:
    from minillm.bench.ladder import Learner
    from minillm.bench.report import Facts
    from minillm.interfaces import Ops

REPEATS, PAIRS, LARGEST_BATCH = 3, 5, 256
_option = partial(options.option, "Measure")

Depth = Annotated[int, _option("N", "Decode after N tokens of context.")]
Batch = Annotated[int | None, _option("N", "Also N replies at once, against one.")]
Draft = Annotated[str | None, _option("DRAFT", "Also with a draft: lookup, or a small model.")]
Against = Annotated[
    str | None, _option("PEER", "In turns with llama.cpp, transformers or a llama-bench program.")
]
PeerOptions = Annotated[str, _option("FLAGS", "More flags for that llama-bench program.")]
Repeats = Annotated[int | None, _option("N", f"Runs ({REPEATS}), or pairs of runs ({PAIRS}).")]
Ladder = Annotated[bool, _option(None, "The whole climb, from loops to Q4_0.", "--ladder")]


def bench(
    as_json: options.Json = False,
    depth: Depth = 0,
    batch: Batch = None,
    draft: Draft = None,
    against: Against = None,
    peer_options: PeerOptions = "",
    repeats: Repeats = None,
    ladder: Ladder = False,
    model: options.Model = options.DEFAULT_MODEL,
    revision: options.Revision = None,
    backend: options.Backend = "auto",
    quantize: options.Quantize = None,
    kv_type: options.KvType = "f32",
    lora: options.Lora = None,
    threads: options.Threads = None,
    max_context: options.MaxContext = None,
    mine: options.Mine = None,
) -> None:
    """Measure prefill and decode, and how near they come to this machine's limit."""
    from minillm.bench import machine, peers, report
    from minillm.engine.checks import whole_number

    whole_number("--depth", depth, 0)
    for flag, value in ("--repeats", repeats), ("--threads", threads):
        if value is not None:
            whole_number(flag, value, 1)
    if batch is not None:
        whole_number("--batch", batch, 2, LARGEST_BATCH)
    if peer_options and not (against and peers.program_of(against)):
        raise MinillmError("--peer-options needs --against with the path of a llama-bench program.")
    facts: Facts = {"model": model, "quantize": quantize}

    if ladder:
        refuse_with_ladder(
            backend=None if backend == "auto" else backend, depth=depth or None, batch=batch,
            draft=draft, against=against, repeats=repeats, quantize=quantize, lora=lora,
            max_context=max_context, revision=revision,
            kv_type=None if kv_type == "f32" else kv_type,
        )  # fmt: skip
        learner = None if mine is None else learners_code(mine)
        facts |= report.ladder_facts(model, threads, terminal.muted, learner)
        terminal.write((json.dumps(facts) if as_json else describe_ladder(facts)) + "\n")
        return

    if mine == "all" and (kernels := begun_parts(mine)[1]):
        terminal.muted(f"Timing your kernels ({kernels}), with the rest of the model in C.")
        mine = kernels
    with ExitStack() as stack:
        if against is not None:
            if lora is not None:
                raise MinillmError("The peer would run without the adapter. Leave out --lora.")
            if missing := peers.missing_packages(against):
                install = command(f"python -m pip install {' '.join(missing)}")
                raise MinillmError(
                    f"{against} is not installed here. To compare with it, run: {install}"
                )
            sharing = peers.shared_model(against, model, quantize, revision)
            path, quantize = stack.enter_context(sharing)
            model, revision = str(path), None
        running = options.running_engine(
            model, backend, mine, threads, quantize, lora, revision, max_context, kv_type
        )
        engine = stack.enter_context(running)
        drafter = options.load_draft(draft, engine)
        run, pairs = report.Bench(engine, threads, depth, terminal.muted), repeats or PAIRS
        stack.enter_context(machine.blas_threads(run.threads))
        facts |= run.setting()
        facts |= (
            run.against(against, path, pairs, peer_options)
            if against
            else run.alone(repeats or REPEATS)
        )
        facts |= run.bandwidth(facts["decode"])
        if drafter is not None:
            facts |= run.draft(drafter, pairs)
        if batch is not None:
            facts |= run.batch(batch, pairs)
    terminal.write((json.dumps(facts) if as_json else describe(facts)) + "\n")


def begun_parts(selection: str) -> tuple[str, str]:
    """Of the units that --mine names and that are begun: those in Python, and those with C."""
    from minillm.course.catalog import find_course
    from minillm.course.grading.runner import grade
    from minillm.course.mine import select_chapters

    units = [unit for unit in select_chapters(find_course(), selection) if unit.tasks]
    results = grade(units)
    begun = [u for u in units if any(v.state != "not started" for v in results[u.number].verdicts)]
    python = ",".join(unit.number for unit in begun if not unit.c_solution)
    return python, ",".join(unit.number for unit in begun if unit.c_solution)


def learners_code(selection: str) -> "Learner":
    """The two parts run apart, since Python tasks would keep the kernels out of the plan."""
    from minillm.bench.ladder import Learner
    from minillm.course.mine import running_mine

    python, kernels = begun_parts(selection)
    if not kernels:
        terminal.notice("No kernel of yours is chosen and begun, so the C rungs are the engine's.")

    @contextmanager
    def running_kernels() -> Iterator[Callable[[int], "Ops"]]:
        with running_mine(kernels, terminal.notice) as mine:
            yield mine.backend

    running_python = partial(running_mine, python, terminal.notice) if python else nullcontext
    return Learner(running_python, running_kernels if kernels else None)


def refuse_with_ladder(**given: object) -> None:
    flags = [f"--{name.replace('_', '-')}" for name, value in given.items() if value is not None]
    if flags:
        raise MinillmError(
            f"--ladder takes only --model, --threads, --mine and --json. "
            f"Leave out {', '.join(flags)}."
        )
