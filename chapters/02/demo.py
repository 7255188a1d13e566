"""Real GPT-2 on your layers."""

from minillm.gpt2 import generate_greedy
from minillm.layers import softmax

PROMPT = "On a clear night, the sky is full of"


def demo(engine):
    model, tokenizer = engine.model, engine.tokenizer
    ids = tokenizer.encode(PROMPT)
    x = model.embed(ids)
    yield f'GPT-2 reads "{PROMPT}".\n\n'
    yield f"The embedding turns its {len(ids)} ids into an array of shape {x.shape}.\n"
    yield f"That goes through {model.config.layers} blocks of attention and of layer_norm, "
    yield "linear and gelu.\n"
    logits = engine.logits(ids)[-1]
    probabilities = softmax(logits)
    yield f"The result is {len(logits):,} logits. Softmax turns them into probabilities:\n\n"
    yield f"  {'next token':<12}{'logit':>9}{'probability':>14}\n"
    for token in logits.argsort()[::-1][:5]:
        word, probability = tokenizer.decode([token]).strip(), probabilities[token]
        bar = "#" * round(100 * probability)
        yield f"  {word:<12}{logits[token]:>9.3f}{probability:>14.2%}  {bar}\n"
    yield "\nTake the likeliest token, add it to the text, and repeat:\n\n"
    yield f"  {PROMPT}{tokenizer.decode(generate_greedy(model, ids, 2))}\n"
