#include "decoder/read/log/keywords.h"

#include <stdbool.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

void keywords_prepare(struct keywords *keywords,
                      const char *const groups[KEYWORD_GROUPS][KEYWORDS_PER_GROUP])
{
    *keywords = (struct keywords){.groups = groups};
    for (unsigned group = 0; group < KEYWORD_GROUPS; group++) {
        for (size_t word = 0; word < KEYWORDS_PER_GROUP && groups[group][word]; word++) {
            for (size_t i = 0; i < KEYWORD_LEAD; i++) {
                unsigned char byte = groups[group][word][i];
                keywords->low[i][byte % 16] |= 1u << group;
                keywords->high[i][byte / 16] |= 1u << group;
            }
        }
    }
}

static bool starts_keyword(const struct keywords *keywords, const char *at)
{
    unsigned groups = UINT8_MAX;
    for (size_t i = 0; i < KEYWORD_LEAD; i++) {
        unsigned char byte = at[i];
        groups &= keywords->low[i][byte % 16] & keywords->high[i][byte / 16];
    }
    for (; groups; groups &= groups - 1) {
        const char *const *words = keywords->groups[__builtin_ctz(groups)];
        for (size_t i = 0; i < KEYWORDS_PER_GROUP && words[i]; i++) {
            if (memcmp(at, words[i], KEYWORD_LEAD) == 0 &&
                (!words[i][KEYWORD_LEAD] || strncmp(at, words[i], strlen(words[i])) == 0))
                return true;
        }
    }
    return false;
}

/* Each `skip` returns a place at or before the first keyword, by doing the table look-ups of
 * starts_keyword for a vector of places at once. */
#if defined(__x86_64__)
__attribute__((target("avx2"))) static const char *skip_avx2(const struct keywords *keywords,
                                                             const char *text, const char *end)
{
    const __m256i half = _mm256_set1_epi8(15);
    for (; text < end; text += sizeof(__m256i)) {
        __m256i groups = _mm256_set1_epi8(-1);
#pragma GCC unroll 4
        for (size_t i = 0; i < KEYWORD_LEAD; i++) {
            __m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128((void *)keywords->low[i]));
            __m256i high = _mm256_broadcastsi128_si256(_mm_loadu_si128((void *)keywords->high[i]));
            __m256i bytes = _mm256_loadu_si256((const void *)(text + i));
            groups &= _mm256_shuffle_epi8(low, bytes & half) &
                      _mm256_shuffle_epi8(high, _mm256_srli_epi16(bytes, 4) & half);
        }
        unsigned hits = ~_mm256_movemask_epi8(_mm256_cmpeq_epi8(groups, _mm256_setzero_si256()));
        if (hits)
            return text + __builtin_ctz(hits);
    }
    return end;
}

static const char *skip(const struct keywords *keywords, const char *text, const char *end)
{
    return __builtin_cpu_supports("avx2") ? skip_avx2(keywords, text, end) : text;
}
#elif defined(__aarch64__)
static const char *skip(const struct keywords *keywords, const char *text, const char *end)
{
    for (; text < end; text += sizeof(uint8x16_t)) {
        uint8x16_t groups = vdupq_n_u8(UINT8_MAX);
        for (size_t i = 0; i < KEYWORD_LEAD; i++) {
            uint8x16_t bytes = vld1q_u8((const uint8_t *)text + i);
            groups &= vqtbl1q_u8(vld1q_u8(keywords->low[i]), bytes & vdupq_n_u8(15)) &
                      vqtbl1q_u8(vld1q_u8(keywords->high[i]), vshrq_n_u8(bytes, 4));
        }
        /* Four bits for each place. */
        uint8x8_t narrow = vshrn_n_u16(vreinterpretq_u16_u8(vtstq_u8(groups, groups)), 4);
        uint64_t hits = vget_lane_u64(vreinterpret_u64_u8(narrow), 0);
        if (hits)
            return text + __builtin_ctzll(hits) / 4;
    }
    return end;
}
#else
static const char *skip(const struct keywords *keywords, const char *text, const char *end)
{
    (void)keywords;
    (void)end;
    return text;
}
#endif

const char *keywords_find(const struct keywords *keywords, const char *text, const char *end)
{
    for (; (text = skip(keywords, text, end)) < end; text++)
        if (starts_keyword(keywords, text))
            return text;
    return end;
}
