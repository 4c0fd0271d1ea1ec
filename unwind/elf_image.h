/* Reads an ELF file by the addresses that it has once loaded. The file is untrusted and may shrink,
 * so it is read with pread, or through a guarded map. */
#pragma once

#include <gelf.h>

#include "base/reader.h"
#include "base/vec.h"
#include "unwind/arch/isa.h"

struct elf_image {
    int fd;      /* borrowed; -1 for an image in memory */
    char *bytes; /* the image in memory, if there is no fd; owned */
    size_t size; /* of `bytes` */
    Elf *elf;
    const struct isa *isa; /* NULL for code that no walker knows, such as 32-bit code */
    uint64_t entry;
    uint64_t eh_frame_hdr; /* its address, or 0 */
    uint64_t dynamic;      /* likewise, of the dynamic section */
    VEC(GElf_Phdr) segments;
    struct image_block **blocks; /* recently read parts of the file */
    struct guarded_map *map;     /* or NULL */
    struct reader mapped;
    _Atomic size_t mapped_code; /* the size of its code, once that too is read from the map */
};

/* Call elf_image_deinit even after a failure. */
int elf_image_init_file(struct elf_image *image, int fd, const char *path);
int elf_image_init_vdso(struct elf_image *image);
/* An image of bare code at `address`. Takes over `bytes`, which came from malloc. */
int elf_image_init_code(struct elf_image *image, const struct isa *isa, uint64_t address,
                        char *bytes, size_t size);
void elf_image_deinit(struct elf_image *image);

/* The whole file, or nothing if it cannot be mapped. Call it once at most. */
struct reader elf_image_map(struct elf_image *image);
/* For an image of which many isolated bytes are read: uses the map for those from now on, unless
 * too much code would then be resident. */
void elf_image_read_code_from_map(struct elf_image *image);
void elf_image_prefetch(const struct elf_image *image, uint64_t address);

/* The PT_LOAD whose file contents include `address`, or NULL. */
const GElf_Phdr *elf_image_segment(const struct elf_image *image, uint64_t address);
/* Reads at an ELF address, as far as its segment goes, and returns how many bytes there were. */
size_t elf_image_read(struct elf_image *image, uint64_t address, size_t size, void *bytes);
/* Like elf_image_read, but bypasses the cache. Use it for a few isolated bytes. Many
 * threads may call it at once, and beside the other functions. */
size_t elf_image_read_once(const struct elf_image *image, uint64_t address, size_t size,
                           void *bytes);
