/* The two inner loops, in which nearly all the time goes. Each multiplies some tokens by a few
 * panels, and adds the products to y. */
#pragma once

#include "blocks.h"
#include "pool.h"

/* A matrix of floats whose rows are `stride` apart. */
typedef struct {
    float *start;
    size_t stride;
} Rows;

typedef struct {
    const uint8_t *start;
    size_t count, columns;
    size_t stride;        /* bytes from one panel to the next */
    size_t column_stride; /* and from one column to the next, if the weights are floats */
    uintptr_t upcoming;   /* meanwhile, as many bytes as the panels hold are prefetched from here */
    size_t upcoming_gap;  /* and this many bytes are skipped after each panel's share */
} Panels;

/* 32 activations, as chapter 15 quantizes them. */
typedef struct {
    int8_t codes[GROUP];
    int32_t code_sum; /* for dot_signed_vnni */
    float scale;
    float sum, half_sums[2]; /* of scale · code, for the weights' offsets to multiply */
} QuantizedGroup;

enum { MOST_PANELS = 4, STREAMS = 3 };

/* One token does little with each weight, and so waits for memory. Memory gives more when it is
 * read in several long streams at once. The K kinds are left out: their blocks are not read in the
 * order in which they are stored. */
INLINE bool is_streamed(Kind kind, size_t tokens) {
    return tokens == 1 && LAYOUTS[kind].columns <= GROUP;
}

/* The most panels to work on side by side. For floats, that also hides the latency of the
 * multiply-add. */
INLINE size_t side_by_side(Kind kind, size_t tokens) {
    if (is_streamed(kind, tokens)) return MOST_PANELS;
    return !is_quantized(kind) && tokens <= TILE_TOKENS / 2 ? 2 : 1;
}

/* linear.c. A linear layer and the op that follows it, in one pass over the outputs. `then` is
 * OP_ADD (of `addend`), OP_GELU, OP_SWIGLU (of two equal segments) or OP_NONE. */
bool fused_linear(const Linear *w, const float *x, Op then, const float *addend, float *y,
                  size_t tokens, int threads);

typedef struct {
    const Linear *w;
    const float *x;
    float *y;
    size_t tokens; /* at least 1 */
} LinearCall;

/* linear.c. Layers of one shape and kind, each with tokens of its own, as one job of the pool. The
 * bits are those of `fused_linear`. `then` is not OP_ADD, and `count` is at least 1. */
bool many_linears(const LinearCall *calls, size_t count, Op then, Upcoming next, int threads);

/* quantize.c. Writes the codes of 32 numbers, and returns their scale. */
float quantize_codes(const float *x, int8_t *codes);

/* quantize.c. x [tokens, columns] -> groups [columns / 32, tokens] */
void quantize_activations(const float *x, size_t tokens, size_t columns, QuantizedGroup *groups,
                          int threads);

/* multiply_floats.c. x [tokens, columns], y [tokens, count · PANEL] */
void multiply_floats(Kind kind, Panels w, const float *x, size_t x_stride, size_t tokens, Rows y);

/* multiply_blocks.c. x [columns / 32, tokens], y [tokens, count · PANEL] */
void multiply_blocks(Kind kind, Panels w, const QuantizedGroup *x, size_t x_stride, size_t tokens,
                     Rows y);
