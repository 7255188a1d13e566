/* The primitives of vector_scalar.h, for x86-64 with AVX2, FMA and F16C. */
#pragma once

#include <immintrin.h>

#define INSTRUCTION_SET "AVX2"
enum { LANES = 8, PANEL_VECTORS = 2, TILE_TOKENS = 6 }; /* 12 sums, of 16 registers */

typedef float vfloat __attribute__((vector_size(32)));
typedef uint32_t vword __attribute__((vector_size(32)));

INLINE vfloat splat(float x) { return _mm256_set1_ps(x); }
INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) { return _mm256_fmadd_ps(a, b, c); }
INLINE vfloat maximum(vfloat a, vfloat b) { return _mm256_max_ps(a, b); }
INLINE vfloat minimum(vfloat a, vfloat b) { return _mm256_min_ps(a, b); }

INLINE float sum_of_lanes(vfloat x) {
    __m128 four = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
}

INLINE float largest_lane(vfloat x) {
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_max_ss(two, _mm_movehdup_ps(two))[0];
}

INLINE void transpose(vfloat rows[LANES]) {
    vfloat pairs[8], fours[8];
    UNROLLED for (int i = 0; i < 8; i += 2) {
        pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    }
    UNROLLED for (int i = 0; i < 4; i++) {
        int from = i / 2 * 4 + i % 2;
        fours[2 * i] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0x44);
        fours[2 * i + 1] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0xEE);
    }
    UNROLLED for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x31);
    }
}

INLINE vfloat to_floats(vword x) { return _mm256_cvtepi32_ps((__m256i)x); }

INLINE void store_int8(int8_t *to, vfloat x) {
    __m256i words = _mm256_cvttps_epi32(x);
    __m128i halves =
        _mm_packs_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    __m128i bytes = _mm_packs_epi16(halves, halves);
    memcpy(to, &bytes, LANES);
}

INLINE vfloat load_bf16(const void *from) {
    return (vfloat)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(from)), 16);
}

INLINE vfloat load_f16(const void *from) { return _mm256_cvtph_ps(_mm_loadu_si128(from)); }

INLINE void store_f16(void *to, vfloat x) {
    _mm_storeu_si128(to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE __m256i splat_four_bytes(const int8_t *from) {
    int32_t word;
    memcpy(&word, from, sizeof word);
    return _mm256_set1_epi32(word);
}

INLINE vword add_neighbours(__m256i halves) {
    return (vword)_mm256_madd_epi16(halves, _mm256_set1_epi16(1));
}

/* maddubs multiplies unsigned bytes by signed ones, and adds neighbours in 16 bits. So each weight's
 * sign is moved to x. The other way round would fail: a weight of -128 cannot be negated. */
INLINE vword dot_signed(const vword *words, const int8_t *x, int count) {
    vword sum = {0};
    UNROLLED for (int i = 0; i < count; i++) {
        __m256i w = (__m256i)words[i];
        __m256i signed_x = _mm256_sign_epi8(splat_four_bytes(x + 4 * i), w);
        sum += add_neighbours(_mm256_maddubs_epi16(_mm256_abs_epi8(w), signed_x));
    }
    return sum;
}

/* Small weights leave room to go on adding in 16 bits: 8 words of 4-bit weights come to at most
 * 8 · 2 · 15 · 127 = 30,480. Each further bit halves the run. */
INLINE vword dot_unsigned(const vword *words, const int8_t *x, int count, int bits) {
    const int run = 8 >> (bits - 4);
    vword sum = {0};
    __m256i halves = _mm256_setzero_si256();
    UNROLLED for (int i = 0; i < count; i++) {
        __m256i products = _mm256_maddubs_epi16((__m256i)words[i], splat_four_bytes(x + 4 * i));
        halves = _mm256_add_epi16(halves, products);
        if ((i + 1) % run == 0 || i + 1 == count) {
            sum += add_neighbours(halves);
            halves = _mm256_setzero_si256();
        }
    }
    return sum;
}

#ifdef MINILLM_VNNI
/* The same result as dot_signed, for CPUs with AVX-512 VNNI. `x_sum` is the sum of the x values.
 *
 * The instruction vpdpbusd multiplies four unsigned bytes by four signed bytes, so the weights are
 * made unsigned first: Σ w · x = Σ (w + 128) · x - 128 · Σ x.
 *
 * It is written in assembly because its intrinsic needs the compiler's AVX-512 flags, and with
 * those flags gcc makes the float kernels slower. Weights of fewer than 8 bits do not use it,
 * because dot_unsigned is almost as fast for them. */
INLINE vword dot_signed_vnni(const vword *words, const int8_t *x, int count, int32_t x_sum) {
    vword sum = (vword)_mm256_set1_epi32(-128 * x_sum);
    UNROLLED for (int i = 0; i < count; i++) {
        vword raised = words[i] ^ 0x80808080u;
        __asm__("vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(raised), "x"(splat_four_bytes(x + 4 * i)));
    }
    return sum;
}
#endif
