/* The readers of profiles, and the real commands on whatever they accept. */
#include <zlib.h>

#include "cli/options/options.h"
#include "export/ptk/schema.h"
#include "export/ptk/writer.h"
#include "model/fields.h"
#include "model/view/annotation.h"
#include "session/load.h"
#include "tests/fuzz/fuzz.h"

extern const struct command collapse_command, diff_command, export_command, report_command,
    script_command;

struct use {
    const struct command *command;
    const char *words; /* "@" is the input */
};

#define OTHER_PROFILE "tests/formats/version-1.ptk"

static const struct use profile_uses[] = {
    {&report_command, "@"},
    {&report_command, "--json @"},
    {&report_command, "--view wall --sort line,thread,module -n @"},
    {&report_command, "--view wait --json --call-graph fractal,callee @"},
    {&report_command, "--call-graph caller --weight-by samples --time 1ms,4ms @"},
    {&report_command, "--callers work --focus main --thread app @"},
    {&export_command, "--format folded @"},
    {&report_command, "--waits @"},
    {&export_command, "--format folded --view blame @"},
    {&export_command, "--format folded --view critical @"},
    {&export_command, "--format folded --tags --view wall @"},
    {&export_command, "--format svg @"},
    {&export_command, "--format svg --flamechart --view wall @"},
    {&export_command, "--format svg --reverse --inverted --view wait @"},
    {&export_command, "--format speedscope @"},
    {&export_command, "--format firefox --view wall @"},
    {&export_command, "--format firefox @"},
    {&export_command, "--format html @"},
    {&export_command, "--format pprof @"},
    {&export_command, "--format ptk @ @"},
    {&export_command, "--format html @ " OTHER_PROFILE},
    {&script_command, "@"},
    {&script_command, "--weight-by +ret @"},
    {&export_command, "--format svg --weight-by ret @"},
    {&diff_command, "--json @ @"},
    {&diff_command, "--force --normalize @ " OTHER_PROFILE},
};

static const struct use collapse_uses[] = {
    {&collapse_command, "@"},
    {&collapse_command, "--all --addrs --tid @"},
};

static void run_use(const struct use *use, const char *path)
{
    AUTO_FREE char *words = strdup(use->words);
    char *argv[16] = {(char *)use->command->name}, *rest = words;
    int argc = 1;
    for (char *word; (word = strsep(&rest, " "));)
        argv[argc++] = strcmp(word, "@") == 0 ? (char *)path : word;
    optind = 0;
    /* A misspelt use would test nothing. */
    REQUIRE(command_run(use->command, argc, argv) != -EUSAGE);
}

/* One use an input keeps fuzzing fast; each mutation picks anew. */
static void run_uses(const struct use *uses, size_t count, const char *path, struct reader input)
{
    size_t picked = hash_bytes(input.next, input.left) % count;
    for (size_t i = 0; i < count; i++)
        if (fuzz_tries_all || i == picked)
            run_use(&uses[i], path);
}

/* `ptk annotate` itself would open whatever files the profile names. */
static void check_view(const struct profile *profile)
{
    CLEANUP(view_deinit) struct view view = {0};
    if (view_init(&view, profile, &(struct view_options){.with_entries = true}) < 0)
        return;
    uint64_t sum = 0;
    for (uint32_t node = 0; node < label_tree_size(&view.tree); node++)
        REQUIRE(!__builtin_add_overflow(sum, label_tree_self(&view.tree, node).weight, &sum) &&
                label_tree_total(&view.tree, node) <= view.total);
    REQUIRE(sum == view.total);
    CLEANUP(annotation_deinit) struct annotation annotation = {0};
    annotation_init(&annotation, &view, vec_last(&view.labels)->name);
}

/* `ptk script` rightly prints a record for each of them, which would pass for a hang. */
static bool has_countless_samples(const struct profile *profile)
{
    vec_each(sample, &profile->samples)
        if (profile->events.items[sample->event].unit == UNIT_SAMPLES && sample->weight > 1000)
            return true;
    return false;
}

static void use_profile(const char *path, struct reader input)
{
    CLEANUP(cleanup_profile) struct profile *profile = NULL;
    if (profile_load(path, &(struct perf_data_options){.needs_times = true}, &profile) < 0)
        return;
    check_view(profile);
    if (!has_countless_samples(profile))
        run_uses(profile_uses, COUNT_OF(profile_uses), path, input);
}

/* These targets share an entrance, and differ in their seeds. */
void fuzz_folded(struct reader input)
{
    use_profile(fuzz_file(input.next, input.left), input);
}

void fuzz_pprof(struct reader input)
{
    fuzz_folded(input);
}

void fuzz_speedscope(struct reader input)
{
    fuzz_folded(input);
}

void fuzz_cpuprofile(struct reader input)
{
    fuzz_folded(input);
}

void fuzz_perf_data(struct reader input)
{
    use_profile(fuzz_file(input.next, input.left), input);
}

void fuzz_perf_text(struct reader input)
{
    const char *path = fuzz_file(input.next, input.left);
    run_uses(collapse_uses, COUNT_OF(collapse_uses), path, input);
    use_profile(path, input);
}

/* Each chunk is a byte of type, a byte of length and plain content. Compression and checksums,
 * which no mutation would get past, are added here. */
void fuzz_chunks(struct reader input)
{
    AUTO_FREE char *bytes = NULL;
    size_t size;
    FILE *out = open_memstream(&bytes, &size);
    fwrite(PTK_MAGIC "\2\0\0\0", PTK_MAGIC_SIZE + 4, 1, out);
    for (struct reader rest = input; rest.left;) {
        struct chunk_header header = {.type = reader_unsigned(&rest, 1)};
        uint8_t length = reader_unsigned(&rest, 1);
        length = MIN(length, rest.left);
        /* A zlib stream of one uncompressed block: setting up deflate would take most of the time.
         */
        uint8_t stored[7 + UINT8_MAX + 4] = {0x78, 0x01, 1, length, 0, ~length, 0xff};
        memcpy(stored + 7, reader_take(&rest, length), length);
        uint32_t sum = htobe32(adler32(1, stored + 7, length));
        memcpy(stored + 7 + length, &sum, sizeof(sum));
        header.plain_size = length;
        header.stored_size = 7 + length + sizeof(sum);
        header.checksum = chunk_checksum(&header, stored);
        fwrite(&header, sizeof(header), 1, out);
        fwrite(stored, header.stored_size, 1, out);
    }
    fclose(out);
    use_profile(fuzz_file(bytes, size), input);
}

/* A number may be negative, which wraps, and N<S is N shifted left: extremes are a byte away. */
static uint64_t parse_field(struct profile *profile, const struct profile_column *column,
                            const char *text)
{
    if (column->refers_to == TABLE_STRINGS)
        return profile_add_string(profile, text[0] ? text : NULL);
    if (column->coding == CODING_SIZED)
        return details_add(profile, (struct details){text, strlen(text)});
    char *end;
    uint64_t value = strtoull(text, &end, 0);
    return *end == '<' ? value << strtoull(end + 1, NULL, 10) % 64 : value;
}

static void add_row(struct profile *profile, const struct profile_table *table, char *fields)
{
    size_t id = table_rows(table, profile).count;
    REQUIRE(table_resize(table, profile, id + 1) >= 0);
    for (const struct profile_column *column = table->columns; column->number && fields; column++) {
        uint64_t value = parse_field(profile, column, strsep(&fields, "|"));
        uint64_t limit = column->enum_count;
        if (column->refers_to)
            limit = table_rows(table_by_id(column->refers_to), profile).count;
        column_set(column, table_row(table, profile, id), limit ? value % limit : value);
    }
}

/* Each line is a row: "TABLE|FIELD|...", in the schema's order and with strings in place. Ids and
 * enums wrap into range, so most inputs make a file that loads and means nonsense. */
void fuzz_profile(struct reader input)
{
    CLEANUP(cleanup_profile) struct profile *profile = NULL;
    REQUIRE(profile_create(&profile) >= 0);
    for (struct reader rest = input; rest.left;) {
        AUTO_FREE char *line = fuzz_take_text(&rest, '\n');
        char *fields = line, *name = strsep(&fields, "|");
        profile->untimed |= strcmp(name, "untimed") == 0;
        table_each(table)
            if (table->id != TABLE_STRINGS && strcmp(name, table->name) == 0)
                add_row(profile, table, fields);
    }
    AUTO_FREE char *bytes = NULL;
    size_t size;
    FILE *out = open_memstream(&bytes, &size);
    REQUIRE(ptk_write(out, profile, &(struct export_options)EXPORT_DEFAULTS) >= 0);
    fclose(out);
    use_profile(fuzz_file(bytes, size), input);
}
