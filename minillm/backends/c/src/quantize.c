/* Activations as int8, with a float scale for every 32. */
#include <float.h>

#include "multiply.h"
#include "pool.h"

enum { QUANTIZING_GRAIN = 16 * 1024 }; /* floats */

static const uint32_t SIGN_BIT = 0x80000000u;

float quantize_codes(const float *x, int8_t *codes) {
    vfloat largest = splat(0), poison = splat(0);
    UNROLLED for (int i = 0; i < GROUP; i += LANES) {
        largest = maximum(largest, from_bits(bits_of(load(x + i)) & ~SIGN_BIT));
        poison = multiply_add(load(x + i), splat(0), poison); /* 0, or NaN after NaN or infinity */
    }
    float scale = largest_lane(largest) / 127 + sum_of_lanes(poison);

    memset(codes, 0, GROUP);
    if (scale >= FLT_MIN) { /* otherwise it is NaN, which the scale passes on, or nearly zero */
        UNROLLED for (int i = 0; i < GROUP; i += LANES) {
            /* Halves round away from zero. Adding 0.5 itself would take 0.49999997 up to 1. */
            vfloat code = load(x + i) * (1 / scale);
            vword nudge = bits_of(splat(0.49999997f)) | (bits_of(code) & SIGN_BIT);
            store_int8(codes + i, code + from_bits(nudge));
        }
    }
    return scale;
}

static void quantize_group(const float *x, QuantizedGroup *group) {
    const float scale = quantize_codes(x, group->codes);
    int16_t sums[2] = {0, 0};
    for (int half = 0; half < 2; half++)
        for (int i = 0; i < GROUP / 2; i++) sums[half] += group->codes[half * GROUP / 2 + i];
    group->code_sum = sums[0] + sums[1];
    group->scale = scale;
    group->sum = scale * (float)group->code_sum;
    group->half_sums[0] = scale * sums[0];
    group->half_sums[1] = scale * sums[1];
}

typedef struct {
    const float *x;
    size_t tokens, columns;
    QuantizedGroup *groups;
} Quantizing;

static void quantize_tokens(void *argument, size_t first, size_t end, int thread) {
    (void)thread;
    const Quantizing job = *(Quantizing *)argument;
    for (size_t t = first; t < end; t++) {
        const float *x = job.x + t * job.columns;
        for (size_t index = 0; index < job.columns / GROUP; index++)
            quantize_group(x + index * GROUP, &job.groups[index * job.tokens + t]);
    }
}

void quantize_activations(const float *x, size_t tokens, size_t columns, QuantizedGroup *groups,
                          int threads) {
    Quantizing job = {x, tokens, columns, groups};
    pool_run(threads, tokens, pieces(QUANTIZING_GRAIN, columns), quantize_tokens, &job);
}
