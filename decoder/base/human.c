#include "decoder/base/human.h"

#include <time.h>

#include "decoder/base/arena.h"

enum {
    SHORTEST_PROGRESSION = 5
};

static bool evenly_spaced(const int *ranks, size_t count)
{
    if (count < SHORTEST_PROGRESSION)
        return false;
    int64_t step = (int64_t)ranks[1] - ranks[0];
    for (size_t i = 2; i < count; i++)
        if ((int64_t)ranks[i] - ranks[i - 1] != step)
            return false;
    return step > 1;
}

void human_add_ranks(struct text *text, const int *ranks, size_t count, size_t max_ranges)
{
    if (evenly_spaced(ranks, count)) {
        text_add_format(text, "%d,%d,…,%d", ranks[0], ranks[1], ranks[count - 1]);
        return;
    }
    for (size_t first = 0, ranges = 0; first < count; ranges++) {
        if (first)
            text_add_char(text, ',');
        if (max_ranges && ranges == max_ranges) {
            text_add_format(text, "… %zu more", count - first);
            return;
        }
        size_t last = first;
        while (last + 1 < count && (int64_t)ranks[last + 1] - ranks[last] <= 1)
            last++;
        text_add_signed(text, ranks[first]);
        if (ranks[last] != ranks[first])
            text_add_format(text, "-%d", ranks[last]);
        first = last + 1;
    }
}

struct unit {
    uint64_t size;
    uint64_t from; /* the least quantity that is given in this unit */
    const char *name;
};

static void add_scaled(struct text *text, uint64_t quantity, const struct unit *units, size_t count)
{
    const struct unit *unit = &units[count - 1];
    while (quantity < unit->from)
        unit--;
    double scaled = (double)quantity / (double)unit->size;
    text_add_format(text, "%.*f", scaled < 100 ? 1 : 0, scaled);
    if (text_ends_with(text_get(text), ".0"))
        text_truncate(text, text->length - 2);
    text_add_format(text, " %s", unit->name);
}

void human_add_size(struct text *text, uint64_t bytes)
{
    static const struct unit units[] = {
        {1, 0, "B"},
        {1ULL << 10, 1ULL << 10, "KiB"},
        {1ULL << 20, 1ULL << 20, "MiB"},
        {1ULL << 30, 1ULL << 30, "GiB"},
        {1ULL << 40, 1ULL << 40, "TiB"},
        {1ULL << 50, 1ULL << 50, "PiB"},
        {1ULL << 60, 1ULL << 60, "EiB"},
    };
    add_scaled(text, bytes, units, COUNT_OF(units));
}

#define SECOND 1000000000ULL
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

void human_add_duration(struct text *text, uint64_t ns)
{
    static const struct unit units[] = {
        {1, 0, "ns"},           {1000, 1000, "µs"},          {1000000, 1000000, "ms"},
        {SECOND, SECOND, "s"},  {MINUTE, 2 * MINUTE, "min"}, {HOUR, 2 * HOUR, "h"},
        {DAY, 2 * DAY, "days"},
    };
    add_scaled(text, ns, units, COUNT_OF(units));
}

void human_add_time(struct text *text, int64_t epoch_ns)
{
    time_t seconds = (time_t)(epoch_ns / (int64_t)SECOND);
    struct tm parts;
    char buffer[sizeof "-2147483648-01-01 00:00:00 UTC"];
    if (gmtime_r(&seconds, &parts) && strftime(buffer, sizeof buffer, "%F %T UTC", &parts))
        text_add(text, buffer);
}

void human_add_number(struct text *text, uint64_t number)
{
    uint64_t group = 1;
    while (number / group >= 1000)
        group *= 1000;
    text_add_unsigned(text, number / group);
    for (group /= 1000; group; group /= 1000) {
        text_add_char(text, ',');
        text_add_padded(text, number / group % 1000, 3);
    }
}

void human_add_count(struct text *text, uint64_t count, const char *noun)
{
    human_add_number(text, count);
    text_add_format(text, " %s", noun);
    if (count != 1)
        text_add(text, text_ends_with(noun, "s") || text_ends_with(noun, "ch") ? "es" : "s");
}

void human_add_kernel(struct text *text, const char *name)
{
    enum {
        SHOWN = 160
    };
    text_add_format(text, "%.*s%s", SHOWN, name, strlen(name) > SHOWN ? "…" : "");
}
