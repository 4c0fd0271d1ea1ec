#include "export/ptk/reader.h"

#include <inttypes.h>
#include <zlib.h>

#include "export/ptk/decode.h"
#include "model/lives.h"

/* A table of zeroes shrinks almost without limit. What ptk writes stays below 3,000 to 1. */
enum {
    FREE_TABLE_BYTES = 64 << 20,
    MAX_SWELLING = 4096,
};

enum progress {
    READING,
    ENDED,
    CUT,
    DAMAGED
};

bool ptk_is_next(const struct source *source)
{
    return source_starts_with(source, PTK_MAGIC, PTK_MAGIC_SIZE);
}

/* Returns the version. */
static int read_header(struct source *source)
{
    uint32_t version;
    const char *bytes;
    if (!TRY(source_take(source, PTK_MAGIC_SIZE + sizeof(version), &bytes)))
        return error_set(EBADMSG, "it is cut short inside its header");
    memcpy(&version, bytes + PTK_MAGIC_SIZE, sizeof(version));
    if (version && version <= PTK_FORMAT_VERSION)
        return (int)version;
    return error_remedy(error_set(ENOTSUP, "it has format version %u, and this ptk reads up to %d",
                                  version, PTK_FORMAT_VERSION),
                        "use a newer ptk, or export it with the one that recorded it");
}

static int read_table(const struct profile_table *table, const struct chunk_header *header,
                      const char *stored, struct predictor *predictor, struct profile *profile)
{
    AUTO_FREE Bytef *plain = malloc(header->plain_size + 1);
    uLongf size = header->plain_size;
    int result =
        plain ? uncompress(plain, &size, (const Bytef *)stored, header->stored_size) : Z_MEM_ERROR;
    if (result == Z_MEM_ERROR)
        return error_no_memory();
    if (result != Z_OK || size != header->plain_size)
        return error_set(EBADMSG, "a chunk does not decompress to its stated size");
    int code = table_decode(table, reader_over(plain, size), predictor, profile);
    if (code == -EBADMSG)
        return error_remedy(code, "its checksums are right, so it may come from a newer ptk");
    return code;
}

static int check_swelling(const struct source *source, const struct profile *profile)
{
    uint64_t size = 0;
    table_each(table)
        size += table_rows(table, profile).count * table->row_size;
    if (size > FREE_TABLE_BYTES + MAX_SWELLING * source->position)
        return error_set(E2BIG, "it decompresses to more than %d times its size", MAX_SWELLING);
    return 0;
}

/* Returns an enum progress. */
static int read_chunk(struct source *source, struct predictor *predictor, struct profile *profile)
{
    struct chunk_header header;
    const char *bytes;
    if (!TRY(source_take(source, sizeof(header), &bytes)))
        return CUT;
    memcpy(&header, bytes, sizeof(header));
    if (header.stored_size > CHUNK_MAX_SIZE || header.plain_size > CHUNK_MAX_SIZE)
        return DAMAGED;
    if (!TRY(source_take(source, header.stored_size, &bytes)))
        return CUT;
    if (chunk_checksum(&header, bytes) != header.checksum)
        return DAMAGED;
    profile->untimed |= header.type == CHUNK_UNTIMED;
    const struct profile_table *table = table_by_id(header.type);
    if (table)
        TRY(read_table(table, &header, bytes, predictor, profile));
    return header.type == CHUNK_END ? ENDED : READING;
}

static int check_nothing_follows(struct source *source, struct profile *profile)
{
    const char *bytes;
    if (!TRY(source_take(source, 1, &bytes)))
        return 0;
    return source_warn_partial(source, profile, "to merge profiles, give each file to 'ptk export'",
                               "there is more after the end of the profile, and it was not read");
}

int ptk_read(struct source *source, struct profile *profile)
{
    CLEANUP(cleanup_predictor) struct predictor *predictor = NULL;
    if (TRY(read_header(source)) > 1)
        TRY(predictor_create(&predictor));
    uint64_t sound = 0;
    enum progress progress = READING;
    while (progress == READING) {
        sound = source->position;
        progress = TRY(read_chunk(source, predictor, profile));
        TRY(check_swelling(source, profile));
    }
    TRY(tables_check_limits(profile));
    if (progress == ENDED)
        return check_nothing_follows(source, profile);
    const char *problem = progress == CUT ? "cut short" : "damaged";
    if (!profile->samples.count)
        return error_set(ECUT_EARLY, "it is %s after byte %" PRIu64 ", before its first sample",
                         problem, sound);
    TRY(lives_estimate(profile));
    const char *cause = "its recording was killed or is still running, or the copy is incomplete";
    return source_warn_partial(
        source, profile, progress == CUT ? cause : "copy or record it again",
        "it is %s after byte %" PRIu64 ", and only the part before that was read", problem, sound);
}
