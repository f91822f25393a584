/* Stock NCCL has the real CUDA runtime linked in, which cannot start on a simulated driver.
 * When this library loads, it sends each of that runtime's entry points, in memory, to the
 * simulated function of the same name. SIM_NCCL names an unstripped copy of the loaded libnccl.
 *
 * The prologue stays as it is: the new code starts where the frame is complete. So a tool may hook
 * the entry before or after us, and a stack shows NCCL's own function, as it would on hardware. */
#include "tests/sim/runtime/runtime.h"

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_PUSHES 6
#define MAX_CODE 64
#define UNTOUCHED_BYTES 8

/* The x86-64 that prologues are made of. */
#define REX 0x40
#define REX_B 0x01
#define PUSH 0x50
#define POP 0x58
#define MOV_STORE 0x89
#define MODRM_REGISTER 0xc0

struct prologue {
    size_t length;
    uint32_t locals;
    int pushed[MAX_PUSHES];
    int pushes;
};

struct code {
    uint8_t bytes[MAX_CODE];
    size_t length;
};

void redirect_forward(void) __attribute__((visibility("hidden")));

static const uint8_t *file;
static const Elf64_Shdr *sections;
static const Elf64_Sym *symbols, *symbols_end;
static const char *names;
static uintptr_t load_address;

static int find_nccl(struct dl_phdr_info *module, size_t size, void *unused)
{
    if (!strstr(basename(module->dlpi_name), "libnccl.so"))
        return 0;
    load_address = module->dlpi_addr;
    return 1;
}

static void read_symbols(const char *path)
{
    struct stat status;
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0 || fstat(descriptor, &status))
        sim_die("cannot read SIM_NCCL, %s: %m", path);
    file = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (file == MAP_FAILED)
        sim_die("cannot map %s: %m", path);
    close(descriptor);
    const Elf64_Ehdr *header = (const void *)file;
    sections = (const void *)(file + header->e_shoff);
    for (const Elf64_Shdr *each = sections; each < sections + header->e_shnum; each++) {
        if (each->sh_type != SHT_SYMTAB)
            continue;
        symbols = (const void *)(file + each->sh_offset);
        symbols_end = symbols + each->sh_size / sizeof *symbols;
        names = (const char *)file + sections[each->sh_link].sh_offset;
    }
    if (!symbols)
        sim_die("SIM_NCCL must name a libnccl with symbols, and %s has none", path);
}

const char *runtime_kernel_symbol(const void *host_function)
{
    for (const Elf64_Sym *symbol = symbols; symbol < symbols_end; symbol++)
        if (load_address + symbol->st_value == (uintptr_t)host_function)
            return names + symbol->st_name;
    return "unregistered";
}

static bool holds_argument(int reg)
{
    enum {
        RCX = 1,
        RDX = 2,
        RSI = 6,
        RDI = 7,
        R8 = 8,
        R9 = 9
    };
    return reg == RCX || reg == RDX || reg == RSI || reg == RDI || reg == R8 || reg == R9;
}

/* Accepts pushes and moves that spare the arguments, up to the subtraction from %rsp. */
static bool read_prologue(const uint8_t *start, struct prologue *prologue)
{
    static const uint8_t sub_long[] = {0x48, 0x81, 0xec}, sub_short[] = {0x48, 0x83, 0xec};
    *prologue = (struct prologue){0};
    for (const uint8_t *next = start;;) {
        bool is_long = !memcmp(next, sub_long, sizeof sub_long);
        if (is_long || !memcmp(next, sub_short, sizeof sub_short)) {
            size_t width = is_long ? sizeof prologue->locals : 1;
            memcpy(&prologue->locals, next + sizeof sub_long, width);
            prologue->length = (size_t)(next - start) + sizeof sub_long + width;
            return prologue->length >= UNTOUCHED_BYTES;
        }
        int high = 0;
        if ((*next & 0xf0) == REX)
            high = *next++ & REX_B ? 8 : 0;
        if ((*next & 0xf8) == PUSH && prologue->pushes < MAX_PUSHES)
            prologue->pushed[prologue->pushes++] = high + (*next++ & 7);
        else if (*next == MOV_STORE && next[1] >= MODRM_REGISTER &&
                 !holds_argument(high + (next[1] & 7)))
            next += 2;
        else
            return false;
    }
}

static void emit(struct code *code, const char *opcode, uint64_t operand, size_t operand_size)
{
    size_t opcode_size = strlen(opcode);
    memcpy(code->bytes + code->length, opcode, opcode_size);
    memcpy(code->bytes + code->length + opcode_size, &operand, operand_size);
    code->length += opcode_size + operand_size;
}

static struct code call_and_return(const struct prologue *prologue, int (*target)(void))
{
    struct code code = {0};
    size_t to_arguments = prologue->locals + (size_t)(prologue->pushes + 1) * sizeof(void *);
    emit(&code, "\x4c\x8d\x94\x24", to_arguments, 4);        /* lea to_arguments(%rsp), %r10 */
    emit(&code, "\x49\xbb", (uintptr_t)target, 8);           /* mov $target, %r11 */
    emit(&code, "\x48\xb8", (uintptr_t)redirect_forward, 8); /* mov $redirect_forward, %rax */
    emit(&code, "\xff\xd0", 0, 0);                           /* call *%rax */
    emit(&code, "\x48\x81\xc4", prologue->locals, 4);        /* add $locals, %rsp */
    for (int i = prologue->pushes - 1; i >= 0; i--)
        emit(&code, prologue->pushed[i] >= 8 ? "\x41" : "", POP + prologue->pushed[i] % 8, 1);
    emit(&code, "\xc3", 0, 0); /* ret */
    return code;
}

static void write_code(uintptr_t address, const struct code *code)
{
    uintptr_t page = address & -(uintptr_t)getpagesize();
    size_t span = address + code->length - page;
    if (mprotect((void *)page, span, PROT_READ | PROT_WRITE))
        sim_die("cannot write to libnccl's code: %m");
    memcpy((void *)address, code->bytes, code->length);
    mprotect((void *)page, span, PROT_READ | PROT_EXEC);
}

/* What is left alone runs the real runtime, which soon stops the driver with a clear message. */
static void redirect(const Elf64_Sym *symbol, int (*target)(void))
{
    /* From the file, since a tool may have changed the first bytes in memory. */
    const Elf64_Shdr *text = &sections[symbol->st_shndx];
    struct prologue prologue;
    if (!read_prologue(file + text->sh_offset + (symbol->st_value - text->sh_addr), &prologue))
        return;
    struct code code = call_and_return(&prologue, target);
    if (prologue.length + code.length <= symbol->st_size)
        write_code(load_address + symbol->st_value + prologue.length, &code);
}

__attribute__((constructor)) static void redirect_all(void)
{
    const char *path = sim_text("SIM_NCCL", NULL);
    if (!path || !dl_iterate_phdr(find_nccl, NULL))
        return;
    read_symbols(path);
    for (const Elf64_Sym *symbol = symbols; symbol < symbols_end; symbol++) {
        const char *name = names + symbol->st_name;
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF ||
            strncmp(name, "cuda", strlen("cuda")) != 0)
            continue;
        for (const struct sim_export *each = sim_exports; each->name; each++)
            if (!strcmp(each->name, name))
                redirect(symbol, each->address);
    }
}
