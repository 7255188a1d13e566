"""The results of `minillm bench`, laid out as tables."""

from typing import TYPE_CHECKING

from minillm.cli.terminal import table

if TYPE_CHECKING:
    from minillm.bench.report import Facts


def figure(value: float) -> str:
    """Three digits or so, and never an exponent."""
    decimals = next((places for places in range(9) if value >= 100 / 10**places), 9)
    return f"{value:,.{decimals}f}"


def describe(facts: "Facts") -> str:
    from minillm.formats.progress import megabytes

    quantized = f", quantized to {facts['quantize']}" if facts["quantize"] else ""
    setting = [
        ("Model", facts["model"] + quantized),
        ("CPU", facts["cpu"]),
        ("Backend", facts["backend"]),
    ]
    on_gpu = facts.get("gpu") is not None
    after = f" after {facts['depth']:,}" if facts["depth"] else ""
    work = {
        "prefill": f"Prefill of {facts['prefill_tokens']}",
        "decode": f"Decode of {facts['decode_tokens']}{after}",
    }
    if peer := facts.get("against"):
        setting.append(("Peer", peer["version"] + peer_setting(peer["peer"], on_gpu)))
        speeds = comparisons("minillm", peer["peer"], {work[p]: peer[p] for p in work})
    else:
        speeds = table([(work[p], f"{figure(facts[p])} tokens/s") for p in work], text_columns=1)
    read = megabytes(facts["bytes_per_token"])
    reader = "the GPU" if on_gpu else threads_of(facts)
    memory = [
        ("Peak memory", megabytes(facts["peak_memory"])),
        ("Bandwidth", f"{facts['bandwidth'] / 1e9:.1f} GB/s, reading on {reader}"),
        ("Our share", f"{facts['bandwidth_share']:.0%}, as decoding reads {read} a token"),
    ]
    sections = [table(setting, text_columns=2), speeds, table(memory, text_columns=2)]
    if gains := gain_rows(facts):
        sections.append(comparisons("with", "without", gains))
    if peer or gains:
        pairs = (peer["decode"] if peer else next(iter(gains.values())))["pairs"]
        sections.append(f"A ratio is the median of {pairs} alternating pair{'s' * (pairs > 1)}.")
    if facts["bandwidth_share"] > 1:
        owner = "GPU" if on_gpu else "CPU"
        sections.append(
            f"A share above 100% means that the {owner}'s caches hold part of the model."
        )
    return "\n\n".join(sections)


def peer_setting(peer: str, on_gpu: bool) -> str:
    if peer == "transformers":
        return "" if on_gpu else ", in float32"  # on a GPU, its version names the type and the card
    return ", on the same GGUF" + (" but on the CPU" if on_gpu and peer == "llama.cpp" else "")


def threads_of(facts: "Facts") -> str:
    return f"{facts['threads']} thread{'s' * (facts['threads'] > 1)}"


def gain_rows(facts: "Facts") -> dict[str, "Facts"]:
    rows = {}
    if batch := facts.get("batch"):
        rows[f"Batch of {batch['size']}, in all"] = batch
    for name, task in facts.get("draft", {}).items():
        label = "copying" if name == "copying" else "worst case"
        rows[f"Draft, {label} ({task['accepted']}/{task['guessed']} right)"] = task
    return rows


def comparisons(subject: str, baseline: str, rows: dict[str, "Facts"]) -> str:
    lines = [("Tokens a second", subject, baseline, "ratio", "range")]
    for label, row in rows.items():
        speeds = figure(row["subject"]), figure(row["baseline"])
        ratios = f"{row['ratio']:.2f}", f"{row['lowest']:.2f} to {row['highest']:.2f}"
        lines.append((label, *speeds, *ratios))
    return table(lines, text_columns=1)


def describe_ladder(facts: "Facts") -> str:
    from minillm.bench.ladder import TEXT_TOKENS

    limits = f"{facts['bandwidth'] / 1e9:.1f} GB/s and {facts['peak_flops'] / 1e9:,.0f} GFLOP/s"
    setting = [
        ("Model", facts["model"]),
        ("CPU", facts["cpu"]),
        ("Limits", f"{limits}, on {threads_of(facts)}"),
    ]
    rungs = facts["ladder"]
    rows = [("Rung", "", "tokens/s", "gain", "GB/s read")]
    for below, rung in zip([None, *rungs], rungs, strict=False):
        speed = rung["tokens_per_second"]
        gain = f"{figure(speed / below['tokens_per_second'])}x" if below else ""
        read = f"{speed * rung['bytes_per_token'] / 1e9:.1f}"
        mark = "~" if rung["estimated"] else ""
        rows.append((rung["name"], rung["detail"], mark + figure(speed), gain, read))
    notes = [f"Each rung works out the token after a text of up to {TEXT_TOKENS} tokens."]
    if rungs[0]["estimated"]:
        notes.append("~ is an estimate, scaled up from a small part of one matrix product.")
    if len(rungs) > 3 and rungs[3]["tokens_per_second"] < rungs[2]["tokens_per_second"]:
        notes.append("Scalar C is a step down because NumPy's BLAS uses SIMD already.")
    return "\n\n".join([table(setting, 2), table(rows, 2), "\n".join(notes)])
