#include "decoder/read/log/source.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "decoder/base/encoding.h"
#include "decoder/base/memory.h"

enum {
    CHUNK_SIZE = 64 * 1024,
    SNIFF_SIZE = 64,
    GZIP_WINDOW = MAX_WBITS + 16,
};

/* Bytes that one stage has taken from the stage before it and not yet used. */
struct backlog {
    unsigned char bytes[CHUNK_SIZE];
    size_t start, end;
};

struct source {
    int fd;
    const char *problem;
    bool foreign; /* packed in a way that is not read here */

    struct backlog packed;
    z_stream *gzip;
    ZSTD_DStream *zstd;
    bool inside_frame;

    struct backlog encoded;
    const char *utf16_mark; /* NULL for UTF-8 */
    struct text converted;
    size_t converted_used;
};

typedef size_t stage(struct source *source, void *buffer, size_t size);

static size_t held(const struct backlog *backlog)
{
    return backlog->end - backlog->start;
}

static bool begins(const struct backlog *backlog, const char *magic)
{
    size_t size = strlen(magic);
    return held(backlog) >= size && memcmp(backlog->bytes + backlog->start, magic, size) == 0;
}

/* Holds at least `wanted` bytes, unless the input ends first. */
static bool fill(struct source *source, struct backlog *backlog, stage *from, size_t wanted)
{
    while (held(backlog) < wanted) {
        memmove(backlog->bytes, backlog->bytes + backlog->start, held(backlog));
        backlog->end = held(backlog);
        backlog->start = 0;
        size_t got = from(source, backlog->bytes + backlog->end, CHUNK_SIZE - backlog->end);
        if (got == 0)
            return false;
        backlog->end += got;
    }
    return true;
}

static size_t drain(struct backlog *backlog, void *buffer, size_t size)
{
    size_t taken = held(backlog) < size ? held(backlog) : size;
    memcpy(buffer, backlog->bytes + backlog->start, taken);
    backlog->start += taken;
    return taken;
}

static size_t read_file(struct source *source, void *buffer, size_t size)
{
    ssize_t got = TEMP_FAILURE_RETRY(read(source->fd, buffer, size));
    if (got < 0)
        source->problem = strerror(errno);
    return got < 0 ? 0 : (size_t)got;
}

static size_t step_gzip(struct source *source, void *buffer, size_t size)
{
    struct backlog *packed = &source->packed;
    z_stream *gzip = source->gzip;
    gzip->next_in = packed->bytes + packed->start;
    gzip->avail_in = held(packed);
    gzip->next_out = buffer;
    gzip->avail_out = size;
    int status = inflate(gzip, Z_NO_FLUSH);
    packed->start = packed->end - gzip->avail_in;
    size_t made = size - gzip->avail_out;
    source->inside_frame = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(gzip); /* rotated logs are often joined with cat */
    else if (status != Z_OK && status != Z_BUF_ERROR)
        source->problem = "its gzip data is damaged";
    return made;
}

static size_t step_zstd(struct source *source, void *buffer, size_t size)
{
    struct backlog *packed = &source->packed;
    ZSTD_inBuffer in = {packed->bytes, packed->end, packed->start};
    ZSTD_outBuffer out = {buffer, size, 0};
    size_t status = ZSTD_decompressStream(source->zstd, &out, &in);
    packed->start = in.pos;
    source->inside_frame = status != 0;
    if (ZSTD_isError(status))
        source->problem = "its zstd data is damaged, or needs a window above 128 MiB";
    return out.pos;
}

static size_t read_unpacked(struct source *source, void *buffer, size_t size)
{
    if (!source->gzip && !source->zstd)
        return held(&source->packed) ? drain(&source->packed, buffer, size)
                                     : read_file(source, buffer, size);
    while (!source->problem) {
        bool more = fill(source, &source->packed, read_file, 1);
        if (!more && !source->inside_frame)
            break;
        size_t made = (source->gzip ? step_gzip : step_zstd)(source, buffer, size);
        if (made > 0)
            return made;
        if (!more && source->inside_frame && !source->problem)
            source->problem = "its compressed data is cut short";
    }
    return 0;
}

static size_t read_utf16(struct source *source, char *buffer, size_t size)
{
    struct backlog *encoded = &source->encoded;
    struct text *converted = &source->converted;
    if (source->converted_used == converted->length) {
        if (!fill(source, encoded, read_unpacked, 2))
            return 0;
        size_t whole_units = held(encoded) & ~(size_t)1;
        text_truncate(converted, 0);
        text_add(converted, source->utf16_mark);
        text_add_bytes(converted, (const char *)encoded->bytes + encoded->start, whole_units);
        encoded->start += whole_units;
        encoding_to_utf8(converted);
        source->converted_used = 0;
    }
    size_t left = converted->length - source->converted_used;
    size_t taken = left < size ? left : size;
    memcpy(buffer, converted->data + source->converted_used, taken);
    source->converted_used += taken;
    return taken;
}

size_t source_read(struct source *source, char *buffer, size_t size)
{
    if (source->foreign)
        return 0;
    if (source->utf16_mark)
        return read_utf16(source, buffer, size);
    return held(&source->encoded) ? drain(&source->encoded, buffer, size)
                                  : read_unpacked(source, buffer, size);
}

static void choose_compression(struct source *source)
{
    static const struct {
        const char *magic, *problem;
    } others[] = {
        {"\xfd\x37zXZ", "it is compressed with xz: pipe it through xzcat"},
        {"BZh91AY", "it is compressed with bzip2: pipe it through bzcat"},
        {"PK\x03\x04", "it is a zip archive: unpack it first"},
    };
    fill(source, &source->packed, read_file, SNIFF_SIZE);
    if (begins(&source->packed, "\x1f\x8b")) {
        source->gzip = memory_zeroed(1, sizeof *source->gzip);
        if (inflateInit2(source->gzip, GZIP_WINDOW) != Z_OK)
            memory_exhausted();
    } else if (begins(&source->packed, "\x28\xb5\x2f\xfd") ||
               begins(&source->packed,
                      "\x50\x2a\x4d\x18")) { /* pzstd starts with a skipped frame */
        source->zstd = ZSTD_createDStream();
        if (!source->zstd)
            memory_exhausted();
    }
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (begins(&source->packed, others[i].magic))
            source->problem = others[i].problem;
}

/* ASCII in UTF-16 has a zero in every other byte. */
static bool zeros_alternate(const struct backlog *backlog, size_t first_zero)
{
    size_t size = held(backlog) < SNIFF_SIZE ? held(backlog) : SNIFF_SIZE;
    for (size_t i = 0; i < size; i++)
        if ((backlog->bytes[backlog->start + i] == 0) != (i % 2 == first_zero))
            return false;
    return size > 1;
}

static void choose_encoding(struct source *source)
{
    static const char *const utf16_marks[] = {"\xfe\xff", "\xff\xfe"};
    fill(source, &source->encoded, read_unpacked, SNIFF_SIZE);
    for (size_t order = 0; order < 2; order++)
        if (begins(&source->encoded, utf16_marks[order]) ||
            zeros_alternate(&source->encoded, order))
            source->utf16_mark = utf16_marks[order];
}

struct source *source_open(int fd, const void *peeked, size_t peeked_size)
{
    struct source *source = memory_zeroed(1, sizeof *source);
    source->fd = fd;
    if (lseek(fd, 0, SEEK_SET) != 0 && peeked_size > 0 && peeked_size <= CHUNK_SIZE) {
        memcpy(source->packed.bytes, peeked, peeked_size);
        source->packed.end = peeked_size;
    }
    choose_compression(source);
    source->foreign = source->problem != NULL;
    if (!source->foreign)
        choose_encoding(source);
    return source;
}

const char *source_problem(const struct source *source)
{
    return source->problem;
}

void source_close(struct source *source)
{
    if (source->gzip)
        inflateEnd(source->gzip);
    free(source->gzip);
    ZSTD_freeDStream(source->zstd);
    text_free(&source->converted);
    free(source);
}
