"""Real SmolLM2 on your cache: the same text for less work, then chunks, fork and truncate."""

import sys
import time

import numpy as np

from minillm.gpt2 import NoMemory, generate_greedy
from minillm.kv_cache import KVCache, feed

PROMPT, COUNT = "The planets, in order from the Sun, are Mercury, Venus,", 10
OPENING = "Here is a fact that every child knows. The capital of"


def demo(engine):
    model, encode, decode = engine.model, engine.tokenizer.encode, engine.tokenizer.decode

    def after(cache, ids):
        """Feed these ids, and return the likeliest next token."""
        return int(model.logits(feed(model, cache, model.embed(ids))[-1:]).argmax())

    yield f"SmolLM2 writes {COUNT} tokens after: {PROMPT}\n\n"
    prompt, cache, start = encode(PROMPT), KVCache(model.config), time.perf_counter()
    reply = [after(cache, prompt)]
    while len(reply) < COUNT:
        reply.append(after(cache, reply[-1:]))
    cached_time = time.perf_counter() - start
    yield f"  with the cache  {decode(reply)}  ({cache.length} rows of work)\n"
    start = time.perf_counter()
    reply = generate_greedy(model, prompt, COUNT)
    uncached_time = time.perf_counter() - start
    rows = sum(range(len(prompt), len(prompt) + COUNT))
    yield f"  with none       {decode(reply)}  ({rows} rows of work)\n"
    print(f"  ({cached_time:.1f} s against {uncached_time:.1f} s)", file=sys.stderr)

    ids, cache = encode(OPENING), KVCache(model.config)
    yield f'\nIt reads "{OPENING}" in chunks:\n\n'
    whole = model.hidden(model.embed(ids), NoMemory(model, len(ids)))
    for rows in (slice(0, 5), slice(5, 9), slice(9, len(ids))):
        hidden = feed(model, cache, model.embed(ids[rows]))
        verdict = "as" if np.allclose(hidden, whole[rows], atol=1e-2) else "NOT as"
        size = f"length {cache.length:>2}, capacity {len(cache.keys[0]):>2}"
        yield f"  {decode(ids[rows]).strip():<22}{size}, {verdict} in one pass\n"

    yield "\nThe cache is forked, and the two copies take turns to continue:\n\n"
    futures = {" France": cache, " Japan": cache.fork()}
    for country, future in futures.items():
        after(future, encode(country))
    for country, future in futures.items():
        yield f"  …{country} is{decode([after(future, encode(' is'))])}\n"

    cache.truncate(len(ids))
    yield f"\nThe first is truncated to {cache.length} tokens, so it forgets France:\n\n"
    yield f"  … Italy is{decode([after(cache, encode(' Italy is'))])}\n"
