"""Measure the table of docs/performance.md, and draw its chart.

    python tools/speed_table.py results.json smollm2-*.gguf qwen-*.gguf    # everything
    python tools/speed_table.py results.json --only batch lookup           # some rows again
    python tools/speed_table.py results.json --report                      # measure nothing

It needs the [reference] and [course] extras, a peer that was compiled on this machine, and nothing
else running. Each result is added to the JSON file as soon as it is in, and the latest
for each row is the one that is shown.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import gguf

import minillm
from minillm.backends.c import COps
from minillm.backends.c.cpu import cpu_name, default_threads
from minillm.bench import gains, peers
from minillm.bench.report import Bench
from minillm.bench.speed import EngineRunner
from minillm.bench.timing import alternate
from minillm.cli.bench_screens import figure
from minillm.cli.options import DEFAULT_MODEL
from minillm.formats.folder import weight_files
from minillm.formats.gguf.reader import read_file
from minillm.formats.hub import locate
from minillm.models.opening import open_checkpoint

Row = dict[str, Any]

CHART = Path(__file__).parents[1] / "docs" / "images" / "speed.png"
DEPTH, BATCH, PROMPT_SIZES = 4096, 8, (400, 4000)
PROMPT = "The capital of France is"
QUESTION = "Explain in a few paragraphs why the sky is blue."

GENERATE_AND_WEIGH = """
import sys
from minillm.cli.main import main
status = main(sys.argv[1:])
from minillm.bench import peak_memory
print(peak_memory())
sys.exit(status)
"""
TRANSFORMERS_FIRST_TOKEN = """
import sys, torch
from transformers import AutoModelForCausalLM, AutoTokenizer
folder, prompt, threads = sys.argv[1:]
torch.set_num_threads(int(threads))
tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForCausalLM.from_pretrained(folder)
ids = model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=1, do_sample=False)
print(tokenizer.decode(ids[0, -1]), flush=True)
"""


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def describe_gguf(path: Path) -> Row:
    """The type that the file declares, and its name less that type."""
    file_type = gguf.LlamaFileType(read_file(path).metadata.integer("general.file_type", least=0))
    kind = file_type.name.removeprefix("MOSTLY_").removeprefix("ALL_")
    return {"model": path.stem.removesuffix(f"-{kind}"), "type": kind}


class Table:
    """Each of ROWS is a method that yields results, with "row" as the name to show."""

    ROWS = (
        *("decode", "prefill", "depth", "learner", "sampling", "batch", "lookup", "draft"),
        *("threads", "transformers", "start", "memory"),
    )

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.pairs: int = args.pairs
        self.q8_0 = [path for path in args.ggufs if describe_gguf(path)["type"] == "Q8_0"]
        self.default = cache(lambda: self.bench(args.model))

    def bench(self, model: str | Path, depth: int = 0, backend: str = "c", **loading: Any) -> Bench:
        engine = minillm.load(model, backend, threads=self.args.threads, **loading)
        bench = Bench(engine, self.args.threads, depth, progress)
        bench.work = replace(bench.work, decode=min(bench.work.decode, self.args.decode_tokens))
        return bench

    def against(self, name: str, bench: Bench, path: Path, phase: str) -> Row:
        ours, work = EngineRunner(bench.engine), bench.work
        with peers.running_peer(name, path, bench.threads, work, self.args.peer_options) as peer:
            row: Row = peers.compare(ours, peer, work, phase, self.pairs).summary()
        if phase == "decode":
            row |= bench.bandwidth(row["subject"])
        return {**row, **bench.setting(), "phase": phase}

    def on_gguf(self, bench: Bench, path: Path, phase: str, label: str = "") -> Row:
        row = self.against(self.args.against, bench, path, phase)
        name = f"{phase.capitalize()} of {row[f'{phase}_tokens']}{label}"
        return {**row, **describe_gguf(path), "row": name, "peer": self.args.peer_name}

    def decode(self) -> Iterator[Row]:
        for path in self.args.ggufs:
            yield self.on_gguf(self.bench(path), path, "decode")

    def prefill(self) -> Iterator[Row]:
        for path in self.args.ggufs:
            yield self.on_gguf(self.bench(path), path, "prefill")

    def depth(self) -> Iterator[Row]:
        for path in self.q8_0:
            bench = self.bench(path, DEPTH, kv_type="f16")
            yield self.on_gguf(bench, path, "decode", f" after {DEPTH:,}, 16-bit cache")

    def learner(self) -> Iterator[Row]:
        """The course's own solutions, which are what a learner's kernels can reach."""
        for path in self.q8_0:
            for backend, unit in ("simd", "chapter 16"), ("tiled", "fast-matmul"):
                bench = self.bench(path, backend=backend)
                for phase in ("decode", "prefill"):
                    yield self.on_gguf(bench, path, phase, f", on the kernels of {unit}")

    def sampling(self) -> Iterator[Row]:
        for path in self.q8_0:
            bench = self.bench(path)
            sampled = EngineRunner(bench.engine, temperature=0.8, top_k=40, top_p=0.9, seed=0)
            greedy = EngineRunner(bench.engine)
            row = peers.compare(sampled, greedy, bench.work, "decode", self.pairs).summary()
            name = f"Sampled (0.8, top-k 40, top-p 0.9) against greedy, {path.stem}, tokens/s"
            yield {**row, "row": name}

    def batch(self) -> Iterator[Row]:
        row = self.default().batch(BATCH, self.pairs)["batch"]
        yield {**row, "row": f"A batch of {BATCH} against one reply, tokens/s"}

    def lookup(self) -> Iterator[Row]:
        for task, row in self.default().draft("lookup", self.pairs)["draft"].items():
            yield {**row, "row": f"Prompt lookup, {task.replace('_', ' ')}, against none, tokens/s"}

    def draft(self) -> Iterator[Row]:
        """The first Q8_0 file drafts for the second, on a question with nothing to copy."""
        small, large = (self.bench(path).engine for path in self.q8_0[:2])
        question = [{"role": "user", "content": QUESTION}]
        prompt = large.chat_template.encode(question, large.tokenizer)

        def speed(draft: minillm.Engine | None) -> float:
            return large.generate(prompt, 96, draft=draft).stats.tokens_per_second

        row = alternate(partial(speed, small), partial(speed, None), self.pairs).summary()
        names = " as a draft for ".join(path.stem for path in self.q8_0[:2])
        yield {**row, "row": f"{names}, against none, tokens/s"}

    def threads(self) -> Iterator[Row]:
        bench, cores = self.default(), default_threads()
        many = EngineRunner(minillm.load(self.args.model, "c", threads=4 * cores))
        few = EngineRunner(minillm.load(self.args.model, "c", threads=cores))
        row = peers.compare(many, few, bench.work, "decode", self.pairs).summary()
        name = f"Decode on {4 * cores} threads against {cores}, on {cores} cores, tokens/s"
        yield {**row, "row": name}

    def transformers(self) -> Iterator[Row]:
        folder = locate(self.args.model)
        row = self.against("transformers", self.default(), folder, "decode")
        yield {**row, "row": "Decode against transformers in float32, tokens/s"}

    def start(self) -> Iterator[Row]:
        folder, threads = str(locate(self.args.model)), str(self.args.threads)
        options = ["--model", folder, "--threads", threads, "--backend", "c", "--max-tokens", "1"]
        ours = partial(seconds_to_output, "-m", "minillm", "generate", PROMPT, *options)
        theirs = partial(seconds_to_output, "-c", TRANSFORMERS_FIRST_TOKEN, folder, PROMPT, threads)
        ours(), theirs()  # builds the kernels, and brings both sides' files into the disk cache
        row = alternate(ours, theirs, self.pairs).summary()
        name = "Process start to first token against transformers, seconds"
        yield {**row, "row": name}

    def memory(self) -> Iterator[Row]:
        COps()  # or the compiler's glue would be weighed too
        for path in [locate(self.args.model), *self.q8_0]:
            config = open_checkpoint(path).config
            files = weight_files(path) if path.is_dir() else [path]
            weights = sum(file.stat().st_size for file in files)
            for size in PROMPT_SIZES:
                stats, peak = weigh_generate(path, size, self.args.threads)
                tokens = stats["prompt_tokens"] + stats["generated_tokens"]
                needed = weights + tokens * config.layers * 2 * config.kv_width * 4
                on = f", {path.name}" if path.is_file() else ""
                name = f"Peak memory against weights and KV cache, {size:,}-token prompt{on}, MB"
                figures = {"subject": peak / 1e6, "baseline": needed / 1e6, "ratio": peak / needed}
                yield {**figures, "row": name, "tokens": tokens}


def seconds_to_output(*arguments: str) -> float:
    """From starting Python to the first byte on its stdout."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, *arguments], stdout=subprocess.PIPE, stderr=log
        ) as process:
            assert process.stdout is not None
            process.stdout.read(1)
            seconds = time.perf_counter() - start
            process.stdout.read()
        if process.returncode:
            log.seek(0)
            sys.exit(log.read().decode("utf-8", "replace"))
    return seconds


def weigh_generate(model: Path, prompt_tokens: int, threads: int) -> tuple[Row, int]:
    """The stats and the peak memory of `minillm generate`, in a process of its own."""
    tokenizer = minillm.load_tokenizer(model)
    ids = tokenizer.encode(f" {gains.PASSAGE}")
    prompt = tokenizer.decode([ids[i % len(ids)] for i in range(prompt_tokens)])
    options = ["--model", str(model), "--threads", str(threads), "--backend", "c"]
    options += ["--max-tokens", "32", "--json"]
    command = [sys.executable, "-c", GENERATE_AND_WEIGH, "generate", *options]
    result = subprocess.run(command, input=prompt, capture_output=True, encoding="utf-8")
    if result.returncode:
        sys.exit(result.stderr)
    reply, peak = result.stdout.splitlines()
    return json.loads(reply)["stats"], int(peak)


def latest(results: list[Row]) -> list[Row]:
    """The last result for each row."""
    keys = ("row", "model", "type", "peer")
    return list({tuple(map(row.get, keys)): row for row in results}.values())


def figures(row: Row) -> list[str]:
    spread = f" ({row['lowest']:.2f}–{row['highest']:.2f})" if "lowest" in row else ""
    return [figure(row["subject"]), figure(row["baseline"]), f"**{row['ratio']:.2f}**{spread}"]


def markdown_table(header: str, lines: list[list[str]]) -> str:
    columns = header.split(",")
    return "\n".join(f"| {' | '.join(x)} |" for x in [columns, ["---"] * len(columns), *lines])


def markdown(rows: list[Row]) -> str:
    def values(key: str) -> str:
        return ", ".join(sorted({str(row[key]) for row in rows if key in row}))

    parts = [f"{values('cpu')}, {values('threads')} threads."]
    if values("pairs"):
        parts[0] += f" A ratio is the median of {values('pairs')} alternating pairs."
    on_ggufs = [row for row in rows if "type" in row]
    bandwidth = max((row.get("bandwidth", 0) for row in rows), default=0)
    for model, peer in dict.fromkeys((row["model"], row["peer"]) for row in on_ggufs):
        chosen = [row for row in on_ggufs if (row["model"], row["peer"]) == (model, peer)]
        lines = [
            [row["row"], row["type"], *figures(row), share(row, bandwidth)]
            for row in sorted(chosen, key=lambda row: row["row"])
        ]
        header = f"Tokens a second,Type,minillm,{peer},Ratio,Of the bandwidth"
        parts += [f"### {model} against {peer}", markdown_table(header, lines)]
    if others := [row for row in rows if "type" not in row]:
        lines = [[row["row"], *figures(row)] for row in others]
        header = "Measure,minillm,Against,Ratio"
        parts += [f"### {others[-1]['default_model']}", markdown_table(header, lines)]
    return "\n\n".join(parts)


def share(row: Row, highest: float) -> str:
    """Of the highest bandwidth that any row measured, since one reading may be far too low."""
    if "bandwidth" not in row:
        return ""
    return f"{row['bandwidth_share'] * row['bandwidth'] / highest:.0%} of {highest / 1e9:.0f} GB/s"


def draw(rows: list[Row], path: Path) -> None:
    """A panel for each model and phase, and in it a pair of bars for each type."""
    from minillm.viz import plots

    models = list(dict.fromkeys(row["model"] for row in rows))
    fig, axes = plots.figure(len(models), 2, size=(9, 0.5 + 3.1 * len(models)), squeeze=False)
    for model, panels in zip(models, axes, strict=True):
        for phase, ax in zip(("decode", "prefill"), panels, strict=True):
            bars = [row for row in rows if (row["model"], row["phase"]) == (model, phase)]
            bars.sort(key=lambda row: (row["depth"], row["subject"]))
            places = range(len(bars))
            for side, shift, label, colour in (
                ("subject", -0.19, "minillm", plots.BLUE),
                ("baseline", 0.19, "llama.cpp", plots.GREY),
            ):
                lengths = [row[side] for row in bars]
                ax.barh([i + shift for i in places], lengths, 0.36, color=colour, label=label)
            for i, row in enumerate(bars):
                end = max(row["subject"], row["baseline"])
                ax.text(end, i, f"  {row['ratio']:.2f}×", va="center", fontweight="bold")
            names = [r["type"] + (f"\nafter {r['depth']:,}" if r["depth"] else "") for r in bars]
            ax.set_yticks(places, names)
            ax.set(title=plots.literal(f"{model}: {phase}"), xlabel="tokens a second")
            ax.margins(x=0.22)
            ax.invert_yaxis()
    fig.legend(*axes[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    fig.suptitle(plots.literal(f"The same GGUF on {rows[0]['cpu']}, {rows[0]['threads']} threads"))
    plots.save(path, fig)


def record(args: argparse.Namespace, results: list[Row]) -> None:
    wanted = [name for name in Table.ROWS if name in args.only]
    table = Table(args)
    setting = {"cpu": cpu_name(), "threads": args.threads, "default_model": args.model}
    for name in wanted:
        measure: Callable[[], Iterator[Row]] = getattr(table, name)
        start = time.perf_counter()
        for row in measure():
            took, start = time.perf_counter() - start, time.perf_counter()
            results.append({**setting, **row, "seconds": round(took, 1)})
            draft = args.results.with_suffix(".partial")
            draft.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
            draft.replace(args.results)
            label = " ".join(row[key] for key in ("model", "type", "row") if key in row)
            progress(f"{label}: {row['ratio']:.2f} (took {took:.0f} s)")


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    add = parser.add_argument
    add("results", type=Path, help="the JSON file to add to")
    add("ggufs", type=Path, nargs="*", help="some rows use only those in Q8_0")
    add("--only", nargs="+", choices=Table.ROWS, default=Table.ROWS, help="measure these rows")
    add("--report", action="store_true", help="only print the table and draw the chart")
    add("--model", default=DEFAULT_MODEL, help="the safetensors model of the other rows")
    add("--against", default="llama.cpp", help="the peer, as in `minillm bench`")
    add("--peer-options", default="", help="flags for a llama-bench program")
    add("--peer-name", default="llama.cpp", help="what the table calls the peer")
    add("--threads", type=int, default=2)
    add("--pairs", type=int, default=5)
    add("--decode-tokens", type=int, default=128, help="fewer take less time; the table says so")
    add("--chart", type=Path, default=CHART)
    args = parser.parse_args()
    if args.results.suffix != ".json":
        parser.error("the first argument is the file of results, and ends in .json")
    if min(args.threads, args.pairs, args.decode_tokens) < 1:
        parser.error("--threads, --pairs and --decode-tokens must be 1 or more")

    results = json.loads(args.results.read_bytes()) if args.results.exists() else []
    try:
        if not args.report:
            record(args, results)
    except minillm.MinillmError as error:
        parser.exit(2, f"{error}\n")
    if not (rows := latest(results)):
        parser.exit(2, f"{args.results} holds no results. Name some GGUF files, or other rows.\n")
    print(markdown(rows))
    on_llama_cpp = [row for row in rows if row.get("peer") == "llama.cpp"]
    if engines := [row for row in on_llama_cpp if "kernels of" not in row["row"]]:
        draw(engines, args.chart)


if __name__ == "__main__":
    main()
