/* Quantized tokens times a panel of quantized weights.
 *
 * Over a group of 32 columns, with weights scale · w + offset and activations s · x,
 *
 *     Σ (scale · w + offset) · s · x  =  scale · s · Σ w · x  +  offset · Σ s · x
 *
 * The first sum is of small integers, and exact. The second is the same for every row.
 */
#include "multiply.h"

INLINE vfloat add_product(Kind kind, const Group *w, const QuantizedGroup *x, vfloat sum) {
    if (kind == Q8_0) {
#ifdef MINILLM_VNNI
        vword dot = dot_signed_vnni(w->codes, x->codes, GROUP_WORDS, x->code_sum);
#else
        vword dot = dot_signed(w->codes, x->codes, GROUP_WORDS);
#endif
        return multiply_add(to_floats(dot), w->scale[0] * x->scale, sum);
    }
    const int parts = kind == Q6_K ? 2 : 1, words = GROUP_WORDS / parts;
    UNROLLED for (int part = 0; part < parts; part++) {
        const int first = part * words;
        vword dot = dot_unsigned(w->codes + first, x->codes + 4 * first, words, code_bits(kind));
        vfloat offsets = w->offset[part] * (parts == 1 ? x->sum : x->half_sums[part]);
        sum += multiply_add(to_floats(dot), w->scale[part] * x->scale, offsets);
    }
    return sum;
}

/* Group number `index` of panel p. Here it is the weights that stay in registers: they are unpacked
 * once for all the tokens. */
INLINE void add_group(Kind kind, Panels w, size_t p, size_t index, const QuantizedGroup *x,
                      size_t tokens, Rows y) {
    const size_t group_bytes = PANEL * LAYOUTS[kind].bytes * GROUP / LAYOUTS[kind].columns;
    size_t bytes_to_prefetch = group_bytes;
#ifdef MINILLM_VNNI /* Zen 4 decodes Q8_0 faster with only its hardware prefetcher */
    if (kind == Q8_0 && tokens == 1) bytes_to_prefetch = 0;
#endif
    for (size_t at = 0; at < bytes_to_prefetch; at += CACHE_LINE)
        prefetch(w.upcoming + p * w.stride + index * group_bytes + at);
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        Group group = unpack(kind, w.start + p * w.stride, index, v);
        for (size_t t = 0; t < tokens; t++) {
            float *sums = y.start + t * y.stride + p * PANEL + v * LANES;
            store(sums, add_product(kind, &group, &x[t], load(sums)));
        }
    }
}

INLINE void multiply_groups(Kind kind, Panels w, const QuantizedGroup *x, size_t x_stride,
                            size_t tokens, Rows y) {
    const size_t panels = side_by_side(kind, tokens);
    for (size_t first = 0; first < w.count; first += panels)
        for (size_t index = 0; index < w.columns / GROUP; index++)
            for (size_t p = first; p < first + panels && p < w.count; p++)
                add_group(kind, w, p, index, x + index * x_stride, tokens, y);
}

/* Decoding gets a copy to itself, in which no unpacked weight has to be put aside for later. */
INLINE void multiply_block_kind(Kind kind, Panels w, const QuantizedGroup *x, size_t x_stride,
                                size_t tokens, Rows y) {
    if (tokens == 1) multiply_groups(kind, w, x, x_stride, 1, y);
    else multiply_groups(kind, w, x, x_stride, tokens, y);
}

void multiply_blocks(Kind kind, Panels w, const QuantizedGroup *x, size_t x_stride, size_t tokens,
                     Rows y) {
    switch (kind) { /* a kernel of its own for each */
    case Q8_0: multiply_block_kind(Q8_0, w, x, x_stride, tokens, y); break;
    case Q4_0: multiply_block_kind(Q4_0, w, x, x_stride, tokens, y); break;
    case Q4_1: multiply_block_kind(Q4_1, w, x, x_stride, tokens, y); break;
    case Q5_0: multiply_block_kind(Q5_0, w, x, x_stride, tokens, y); break;
    case Q5_1: multiply_block_kind(Q5_1, w, x, x_stride, tokens, y); break;
    case Q4_K: multiply_block_kind(Q4_K, w, x, x_stride, tokens, y); break;
    case Q5_K: multiply_block_kind(Q5_K, w, x, x_stride, tokens, y); break;
    default: multiply_block_kind(Q6_K, w, x, x_stride, tokens, y); break;
    }
}
