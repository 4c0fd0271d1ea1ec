#include "unwind/symbols/plt.h"

#include "unwind/symbols/elf_file.h"

void plt_init(struct plt *plt, Elf *elf)
{
    static const char *const names[COUNT_OF(plt->sections)] = {".plt", ".plt.sec", ".plt.got",
                                                               ".iplt"};
    *plt = (struct plt){.elf = elf};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct plt_section *stubs = &plt->sections[plt->count];
        stubs->section = elf_file_section(elf, names[i], &stubs->header);
        plt->count += stubs->section != NULL;
    }
}

static uint32_t word_at(struct reader code, size_t offset)
{
    reader_take(&code, offset);
    return reader_u32(&code);
}

static bool is_x86_slot_jump(struct reader code, size_t offset)
{
    return (word_at(code, offset) & 0xffff) == 0x25ff; /* jmp *SLOT(%rip) */
}

static uint64_t x86_slot(struct reader code, uint64_t base, size_t offset)
{
    /* Linkers do not all state the size of a stub. */
    size_t size = is_x86_slot_jump(code, 0) && is_x86_slot_jump(code, 8) ? 8 : 16;
    /* Before the jump there may be an endbr64, a bnd prefix, and mold's load of an index. */
    static const size_t jump_offsets[] = {0, 1, 4, 5, 6, 10};
    for (size_t i = 0; i < COUNT_OF(jump_offsets); i++) {
        size_t jump = offset / size * size + jump_offsets[i];
        if (is_x86_slot_jump(code, jump))
            return base + jump + 6 + (int32_t)word_at(code, jump + 2);
    }
    return 0;
}

/* A stub is [bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]; add; [autia1716;] br x17. */
static uint64_t aarch64_slot(struct reader code, uint64_t base, size_t offset)
{
    offset &= ~(size_t)3;
    if (word_at(code, offset) == 0xd503245f)
        offset += 4;
    for (size_t back = 0; back <= MIN(offset, 16); back += 4) {
        uint32_t adrp = word_at(code, offset - back), ldr = word_at(code, offset - back + 4);
        if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
            continue;
        uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
        int64_t distance = (int64_t)(int32_t)(pages << 11) * 2;
        return ((base + offset - back) & ~0xfffULL) + distance + (ldr >> 10 & 0xfff) * 8;
    }
    return 0;
}

static const char *symbol_name(Elf *elf, size_t table, size_t number)
{
    Elf_Scn *section = elf_getscn(elf, table);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(section, &header) ||
        !gelf_getsym(elf_getdata(section, NULL), (int)number, &symbol))
        return NULL;
    return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static bool find_relocation(Elf *elf, const char *name, uint64_t slot, struct plt_target *target)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(elf, name, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Rela relocation;
    /* Linkers put the many relative relocations first, and those are never a stub's. */
    for (size_t i = data ? data->d_size / gelf_fsize(elf, ELF_T_RELA, 1, EV_CURRENT) : 0; i--;) {
        if (!gelf_getrela(data, (int)i, &relocation) || relocation.r_offset != slot)
            continue;
        if (GELF_R_SYM(relocation.r_info))
            target->symbol = symbol_name(elf, header.sh_link, GELF_R_SYM(relocation.r_info));
        else
            target->resolver = relocation.r_addend;
        return true;
    }
    return false;
}

bool plt_find(const struct plt *plt, uint64_t address, struct plt_target *target)
{
    *target = (struct plt_target){0};
    for (const struct plt_section *stubs = plt->sections; stubs < plt->sections + plt->count;
         stubs++) {
        uint64_t base = stubs->header.sh_addr, offset = address - base;
        GElf_Ehdr header;
        if (offset >= stubs->header.sh_size || !gelf_getehdr(plt->elf, &header))
            continue;
        struct reader code = elf_file_contents(stubs->section);
        uint64_t slot = header.e_machine == EM_X86_64    ? x86_slot(code, base, offset)
                        : header.e_machine == EM_AARCH64 ? aarch64_slot(code, base, offset)
                                                         : 0;
        if (slot && !find_relocation(plt->elf, ".rela.plt", slot, target))
            find_relocation(plt->elf, ".rela.dyn", slot, target);
        return true;
    }
    return false;
}
