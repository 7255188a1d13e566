"""SmolLM2 checks your guesses: the same text in less time, and the same probabilities."""

import sys
from collections import Counter

import numpy as np

from minillm.sampling import Sampling, distribution
from minillm.speculate import Guess, verify

SENTENCE = (
    "the ferry to the island leaves at nine, stops at the old lighthouse to deliver bread, milk "
    "and letters, waits there for an hour, and comes back before dark."
)
PROMPT = f"Ada said: {SENTENCE}\nBob said: {SENTENCE.replace('nine', 'ten')}\nCy said:"
TOKENS = 34
RUNS = 2000


def measure_speed(engine):
    yield f"{PROMPT}\n\n"
    speeds = []
    for draft, title in (("lookup", "With lookup"), (None, "Without a draft")):
        reply = engine.generate(PROMPT, max_tokens=TOKENS, draft=draft)
        stats = reply.stats
        passes = stats.generated_tokens - stats.accepted_tokens
        yield f"{title}:\n  {reply.text!r}\n  {stats.generated_tokens} tokens in {passes} passes\n"
        if draft:
            yield f"  {stats.accepted_tokens} of {stats.drafted_tokens} guesses were accepted\n"
        speeds.append(stats.tokens_per_second)
        report(f"  {speeds[-1]:.0f} tokens a second")
    gain = speeds[0] / speeds[1]
    report(f"\nLookup decodes at {gain:.1f} times the speed, on {engine.backend}.")


def report(line):
    print(line, file=sys.stderr, flush=True)


def count_the_samples(engine):
    ids = engine.tokenizer.encode("My favourite colour is")
    p = distribution(engine.logits(ids)[-1], ids, Sampling(temperature=1.0, top_k=4))
    tokens = np.argsort(-p)[:4].tolist()
    p, q = p[tokens], np.float32([0, 1, 0, 0])
    words = [engine.tokenizer.decode([token]) for token in tokens]
    rng = np.random.default_rng(0)
    counts = Counter(verify([p, p], [Guess(1, q)], rng)[0] for _ in range(RUNS))
    yield f'\nAfter "My favourite colour is", a bad drafter always guesses{words[1]}.\n'
    yield f"In {RUNS} runs of verify, the tokens still follow the model's probabilities:\n\n"
    yield f"  {'':<10}{'the model':>10}{'sampled':>10}\n"
    for i, word in enumerate(words):
        yield f"  {word:<10}{p[i]:>10.0%}{counts[i] / RUNS:>10.0%}\n"


def demo(engine):
    yield from measure_speed(engine)
    yield from count_the_samples(engine)
