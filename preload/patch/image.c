#include "preload/patch/image.h"

#include <string.h>

/* .eh_frame_hdr, in the one encoding that linkers write: every field 32 bits and relative. */
struct unwind_index {
    uint8_t encodings[4];
    int32_t frames;
    uint32_t count;
    struct {
        int32_t function, description;
    } rows[];
};
static const uint8_t usual_encodings[] = {1, 0x1b, 0x03, 0x3b};

struct unwind_description {
    uint32_t length, common;
    int32_t start;
    uint32_t size;
};

size_t image_room(const struct image *image, uintptr_t address, unsigned flags)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        uintptr_t offset = address - image->bias - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
            offset < segment->p_filesz)
            return segment->p_filesz - offset;
    }
    return 0;
}

struct image_functions image_functions(const struct image *image)
{
    struct image_functions functions = {.image = image};
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == PT_GNU_EH_FRAME)
            functions.header = image->bias + image->segments[i].p_vaddr;
    const struct unwind_index *index = (const struct unwind_index *)functions.header;
    size_t room = index ? image_room(image, functions.header, PF_R) : 0;
    if (room >= sizeof *index &&
        memcmp(index->encodings, usual_encodings, sizeof usual_encodings) == 0 &&
        index->count <= (room - sizeof *index) / sizeof *index->rows)
        functions.count = index->count;
    return functions;
}

bool image_function(const struct image_functions *functions, size_t index,
                    struct image_function *function)
{
    const struct unwind_index *table = (const struct unwind_index *)functions->header;
    uintptr_t start = functions->header + table->rows[index].function;
    uintptr_t address = functions->header + table->rows[index].description;
    const struct unwind_description *description = (const struct unwind_description *)address;
    if (image_room(functions->image, address, PF_R) < sizeof *description ||
        (uintptr_t)&description->start + description->start != start ||
        image_room(functions->image, start, PF_R | PF_X) < description->size)
        return false;
    *function = (struct image_function){(uint8_t *)start, description->size};
    return true;
}
