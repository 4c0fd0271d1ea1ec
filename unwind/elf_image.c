#include "unwind/elf_image.h"

#include <string.h>
#include <sys/auxv.h>

#include "base/prefetch.h"
#include "unwind/guarded_map.h"

enum {
    BLOCK_BYTES = 4096,
    BLOCK_SLOTS = 1024,
    MAX_SEGMENTS = 1024,
    /* Mapped pages count as ptk's memory, and the kernel maps many around each one that is read. */
    MOST_MAPPED_CODE = 32 << 20,
};

static _Atomic size_t all_mapped_code;

struct image_block {
    uint64_t offset;
    size_t size;
    uint8_t bytes[BLOCK_BYTES];
};

static int read_headers(struct elf_image *image, const char *path)
{
    GElf_Ehdr header;
    size_t count;
    if (!gelf_getehdr(image->elf, &header) || elf_getphdrnum(image->elf, &count) < 0 ||
        count > MAX_SEGMENTS)
        return error_set(ENOEXEC, "cannot use '%s': it is not a valid ELF file", path);
    image->entry = header.e_entry;
    if (header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB)
        image->isa = header.e_machine == EM_X86_64    ? &isa_x86_64
                     : header.e_machine == EM_AARCH64 ? &isa_aarch64
                                                      : NULL;
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(image->elf, (int)i, &segment))
            return error_set(ENOEXEC, "cannot use '%s': its program headers are cut short", path);
        if (segment.p_type == PT_LOAD)
            TRY(vec_push(&image->segments, segment));
        else if (segment.p_type == PT_GNU_EH_FRAME)
            image->eh_frame_hdr = segment.p_vaddr;
        else if (segment.p_type == PT_DYNAMIC)
            image->dynamic = segment.p_vaddr;
    }
    return 0;
}

int elf_image_init_file(struct elf_image *image, int fd, const char *path)
{
    elf_version(EV_CURRENT);
    *image = (struct elf_image){.fd = fd, .elf = elf_begin(fd, ELF_C_READ, NULL)};
    return read_headers(image, path);
}

int elf_image_init_vdso(struct elf_image *image)
{
    *image = (struct elf_image){.fd = -1};
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return error_set(ENOENT, "cannot read the vDSO: this process has none");
    image->size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    image->bytes = malloc(image->size);
    if (!image->bytes)
        return error_no_memory();
    memcpy(image->bytes, header, image->size);
    elf_version(EV_CURRENT);
    image->elf = elf_memory(image->bytes, image->size);
    return read_headers(image, "[vdso]");
}

int elf_image_init_code(struct elf_image *image, const struct isa *isa, uint64_t address,
                        char *bytes, size_t size)
{
    *image = (struct elf_image){.fd = -1, .bytes = bytes, .size = size, .isa = isa};
    return vec_push(&image->segments,
                    (GElf_Phdr){.p_flags = PF_X, .p_vaddr = address, .p_filesz = size});
}

void elf_image_deinit(struct elf_image *image)
{
    for (size_t i = 0; image->blocks && i < BLOCK_SLOTS; i++)
        free(image->blocks[i]);
    free(image->blocks);
    vec_deinit(&image->segments);
    elf_end(image->elf);
    free(image->bytes);
    guarded_map_destroy(image->map);
    all_mapped_code -= (size_t)image->mapped_code;
}

struct reader elf_image_map(struct elf_image *image)
{
    image->map = guarded_map_create(image->fd, &image->mapped.next, &image->mapped.left);
    return image->mapped;
}

void elf_image_read_code_from_map(struct elf_image *image)
{
    size_t size = 0;
    vec_each(segment, &image->segments)
        size += segment->p_flags & PF_X ? MIN(segment->p_filesz, image->mapped.left) : 0;
    if (image->mapped_code || all_mapped_code + size > MOST_MAPPED_CODE)
        return;
    all_mapped_code += size;
    image->mapped_code = size;
}

const GElf_Phdr *elf_image_segment(const struct elf_image *image, uint64_t address)
{
    vec_each(segment, &image->segments) {
        if (address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

static size_t read_uncached(const struct elf_image *image, uint64_t offset, size_t size,
                            void *bytes)
{
    if (!image->bytes) {
        ssize_t count = pread(image->fd, bytes, size, (off_t)offset);
        return MAX(count, 0);
    }
    if (offset >= image->size)
        return 0;
    size = MIN(size, image->size - offset);
    memcpy(bytes, image->bytes + offset, size);
    return size;
}

/* Returns NULL if memory runs out. */
static const struct image_block *find_block(struct elf_image *image, uint64_t offset)
{
    if (!image->blocks)
        image->blocks = calloc(BLOCK_SLOTS, sizeof(*image->blocks));
    if (!image->blocks)
        return NULL;
    struct image_block **slot = &image->blocks[offset / BLOCK_BYTES % BLOCK_SLOTS];
    if (*slot && (*slot)->offset == offset)
        return *slot;
    if (!*slot)
        *slot = malloc(sizeof(**slot));
    if (*slot) {
        (*slot)->offset = offset;
        (*slot)->size = read_uncached(image, offset, BLOCK_BYTES, (*slot)->bytes);
    }
    return *slot;
}

/* Finds the bytes in the file, and shortens `size` to fit their segment. */
static uint64_t find_offset(const struct elf_image *image, uint64_t address, size_t *size)
{
    const GElf_Phdr *segment = elf_image_segment(image, address);
    *size = segment ? MIN(*size, segment->p_filesz - (address - segment->p_vaddr)) : 0;
    return segment ? address - segment->p_vaddr + segment->p_offset : 0;
}

void elf_image_prefetch(const struct elf_image *image, uint64_t address)
{
    size_t size = 1;
    uint64_t offset = find_offset(image, address, &size);
    if (image->mapped_code && offset < image->mapped.left)
        prefetch(image->mapped.next + offset);
}

size_t elf_image_read_once(const struct elf_image *image, uint64_t address, size_t size,
                           void *bytes)
{
    uint64_t offset = find_offset(image, address, &size);
    struct reader part =
        image->mapped_code ? reader_part(image->mapped, offset, size) : (struct reader){0};
    if (!part.left)
        return read_uncached(image, offset, size, bytes);
    memcpy(bytes, part.next, size);
    return size;
}

size_t elf_image_read(struct elf_image *image, uint64_t address, size_t size, void *bytes)
{
    uint64_t offset = find_offset(image, address, &size);
    size_t done = 0;
    while (done < size && size <= BLOCK_BYTES && !image->bytes) {
        size_t within = (offset + done) % BLOCK_BYTES;
        const struct image_block *block = find_block(image, offset + done - within);
        if (!block)
            break;
        if (block->size <= within)
            return done;
        size_t count = MIN(size - done, block->size - within);
        memcpy((char *)bytes + done, block->bytes + within, count);
        done += count;
    }
    if (done < size)
        done += read_uncached(image, offset + done, size - done, (char *)bytes + done);
    return done;
}
