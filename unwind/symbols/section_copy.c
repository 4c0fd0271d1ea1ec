#include "unwind/symbols/section_copy.h"

#include <endian.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include "base/files.h"
#include "unwind/symbols/disk_cache.h"
#include "unwind/symbols/elf_file.h"

enum {
    BLOCK = 64 << 10,
    /* zlib cannot shrink anything further. zstd can, but real DWARF comes nowhere near, so only a
     * small section may claim more. */
    MAX_RATIO = 1032,
    MAX_SIZE_AT_ANY_RATIO = 64 << 20,
    /* A smaller section is decompressed in less time than it takes to open a file. */
    SMALLEST_CACHED = 32 << 10,
};

/* The values of ch_type. Older versions of <elf.h> lack the one for zstd. */
enum method {
    METHOD_NONE,
    METHOD_ZLIB,
    METHOD_ZSTD,
};

/* Where and how a section's contents are stored. */
struct stored {
    int fd;
    enum method method;
    uint64_t offset, size, full_size;
};

static bool has_old_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
    return strncmp(elf_file_describe(elf, section, header), ".zdebug_", strlen(".zdebug_")) == 0;
}

bool section_is_compressed(Elf *elf, Elf_Scn *section)
{
    GElf_Shdr header;
    return has_old_name(elf, section, &header) || header.sh_flags & SHF_COMPRESSED;
}

/* gelf_getchdr would read the whole section to get at these few bytes. */
static struct stored find_stored(Elf *elf, int fd, Elf_Scn *section)
{
    GElf_Shdr header;
    bool is_old = has_old_name(elf, section, &header);
    struct stat file;
    uint8_t start[sizeof(Elf64_Chdr)] = {0};
    if (fstat(fd, &file) < 0 || header.sh_offset > (uint64_t)file.st_size ||
        header.sh_size > file.st_size - header.sh_offset ||
        pread(fd, start, sizeof(start), (off_t)header.sh_offset) < 0)
        return (struct stored){0};

    struct reader prefix = reader_over(start, MIN(sizeof(start), header.sh_size));
    uint64_t method = METHOD_NONE, full_size = header.sh_size;
    if (header.sh_flags & SHF_COMPRESSED) {
        size_t word = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;
        method = (uint32_t)reader_unsigned(&prefix, word);
        full_size = reader_unsigned(&prefix, word);
        reader_take(&prefix, word); /* the alignment */
    } else if (is_old && memcmp(start, "ZLIB", 4) == 0) {
        reader_take(&prefix, 4);
        method = METHOD_ZLIB;
        full_size = be64toh(reader_u64(&prefix));
    }
    if (prefix.failed || method > METHOD_ZSTD ||
        (full_size > MAX_SIZE_AT_ANY_RATIO && full_size / MAX_RATIO > header.sh_size))
        return (struct stored){0};
    size_t skipped = prefix.next - start;
    return (struct stored){fd, method, header.sh_offset + skipped, header.sh_size - skipped,
                           full_size};
}

uint64_t section_full_size(Elf *elf, int fd, Elf_Scn *section)
{
    return find_stored(elf, fd, section).full_size;
}

struct decoder {
    enum method method;
    z_stream zlib;
    ZSTD_DStream *zstd;
};

static void decoder_deinit(struct decoder *decoder)
{
    inflateEnd(&decoder->zlib);
    ZSTD_freeDStream(decoder->zstd);
}

/* Advances the positions of both buffers. Returns false if the input is damaged. */
static bool decode(struct decoder *decoder, ZSTD_inBuffer *in, ZSTD_outBuffer *out)
{
    if (decoder->method == METHOD_ZSTD)
        return !ZSTD_isError(ZSTD_decompressStream(decoder->zstd, out, in));
    uint8_t *next = (uint8_t *)in->src + in->pos;
    if (decoder->method == METHOD_NONE) {
        out->pos = MIN(in->size - in->pos, out->size);
        memcpy(out->dst, next, out->pos);
        in->pos += out->pos;
        return true;
    }
    z_stream *zlib = &decoder->zlib;
    zlib->next_in = next;
    zlib->avail_in = in->size - in->pos;
    zlib->next_out = out->dst;
    zlib->avail_out = out->size;
    int status = inflate(zlib, Z_NO_FLUSH);
    in->pos = in->size - zlib->avail_in;
    out->pos = out->size - zlib->avail_out;
    return status == Z_OK || status == Z_STREAM_END;
}

/* Takes the next block of the contents. Returns false to give up. */
typedef bool block_sink(void *context, const void *bytes, size_t size);

/* Returns whether all of the contents went to `sink`. */
static int decompress(struct stored stored, block_sink *sink, void *context)
{
    CLEANUP(decoder_deinit) struct decoder decoder = {.method = stored.method};
    if (stored.method == METHOD_ZSTD)
        decoder.zstd = ZSTD_createDStream();
    if (stored.method == METHOD_ZSTD ? !decoder.zstd : inflateInit(&decoder.zlib) != Z_OK)
        return error_no_memory();
    uint8_t input[BLOCK], output[BLOCK];
    ZSTD_inBuffer in = {input, 0, 0};
    for (uint64_t used = 0, done = 0; done < stored.full_size;) {
        if (in.pos == in.size) {
            ssize_t got = pread(stored.fd, input, MIN(BLOCK, stored.size - used),
                                (off_t)(stored.offset + used));
            in = (ZSTD_inBuffer){input, MAX(got, 0), 0};
            used += in.size;
        }
        size_t before = in.pos;
        ZSTD_outBuffer out = {output, MIN(BLOCK, stored.full_size - done), 0};
        if (!decode(&decoder, &in, &out) || (!out.pos && in.pos == before) ||
            !sink(context, output, out.pos))
            return false;
        done += out.pos;
    }
    return true;
}

static bool add_to_memory(void *next, const void *bytes, size_t size)
{
    *(uint8_t **)next = mempcpy(*(uint8_t **)next, bytes, size);
    return true;
}

static bool add_to_file(void *file, const void *bytes, size_t size)
{
    return write(*(int *)file, bytes, size) == (ssize_t)size;
}

static bool add_to_cache(void *writer, const void *bytes, size_t size)
{
    return cache_writer_add(writer, bytes, size);
}

/* libdeflate is twice as fast as zlib, but needs all of its input and output in memory. Returns
 * whether `memory` was filled. */
static int inflate_at_once(struct stored stored, uint8_t *memory)
{
    /* Whatever its header says, a stream is hardly longer than its contents. */
    size_t size = MIN(stored.size, 2 * stored.full_size + BLOCK);
    AUTO_FREE uint8_t *input = malloc(size);
    struct libdeflate_decompressor *inflater = input ? libdeflate_alloc_decompressor() : NULL;
    if (!inflater)
        return error_no_memory();
    bool is_whole = pread(stored.fd, input, size, (off_t)stored.offset) == (ssize_t)size &&
                    libdeflate_zlib_decompress(inflater, input, size, memory, stored.full_size,
                                               NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_whole;
}

/* Returns whether the copy was made. */
static int copy_to_file(struct section_copy *copy, struct stored stored)
{
    /* /tmp is often kept in memory, and /var/tmp is not. */
    const char *folder = secure_getenv("TMPDIR");
    AUTO_CLOSE int file = open(folder ? folder : "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (file < 0 || !file_has_room(file, stored.full_size) ||
        !TRY(decompress(stored, add_to_file, &file)))
        return false;
    void *bytes = mmap(NULL, stored.full_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes != MAP_FAILED)
        *copy = (struct section_copy){bytes, stored.full_size, true};
    return bytes != MAP_FAILED;
}

static int make_copy(struct section_copy *copy, struct stored stored, size_t memory_limit)
{
    bool is_large = stored.full_size > memory_limit;
    if (!stored.full_size || (is_large && TRY(copy_to_file(copy, stored))))
        return 0;
    /* A damaged header may ask for any size, so a refusal here only loses the section. */
    AUTO_FREE uint8_t *bytes = malloc(stored.full_size);
    uint8_t *next = bytes;
    if (bytes &&
        TRY(stored.method == METHOD_ZLIB && !is_large ? inflate_at_once(stored, bytes)
                                                      : decompress(stored, add_to_memory, &next)))
        *copy = (struct section_copy){TAKE(bytes), stored.full_size, false};
    return 0;
}

int section_copy_init(struct section_copy *copy, Elf *elf, int fd, Elf_Scn *section,
                      size_t memory_limit)
{
    *copy = (struct section_copy){0};
    return make_copy(copy, find_stored(elf, fd, section), memory_limit);
}

static bool load_copy(struct section_copy *copy, const struct cache_key *key)
{
    struct cache_entry entry;
    if (cache_load(key, &entry))
        *copy = (struct section_copy){entry.bytes, entry.size, true};
    return copy->bytes;
}

int section_copy_init_cached(struct section_copy *copy, Elf *elf, int fd, Elf_Scn *section,
                             size_t memory_limit)
{
    *copy = (struct section_copy){0};
    struct stored stored = find_stored(elf, fd, section);
    struct stat file;
    struct cache_key key;
    if (stored.full_size < SMALLEST_CACHED || fstat(fd, &file) < 0 ||
        !cache_key_of_file(elf_file_build_id(elf).text, &file, "section", stored.offset, &key))
        return make_copy(copy, stored, memory_limit);
    if (load_copy(copy, &key))
        return 0;
    CLEANUP(cache_writer_deinit) struct cache_writer writer;
    bool is_stored = cache_writer_init(&writer, &key, stored.full_size);
    if (stored.full_size > memory_limit) {
        is_stored = is_stored && TRY(decompress(stored, add_to_cache, &writer)) &&
                    cache_writer_commit(&writer);
        return is_stored && load_copy(copy, &key) ? 0 : make_copy(copy, stored, memory_limit);
    }
    TRY(make_copy(copy, stored, memory_limit));
    if (copy->bytes && cache_writer_add(&writer, copy->bytes, copy->size))
        cache_writer_commit(&writer);
    return 0;
}

void section_copy_deinit(struct section_copy *copy)
{
    if (copy->is_mapped)
        munmap(copy->bytes, copy->size);
    else
        free(copy->bytes);
    *copy = (struct section_copy){0};
}
