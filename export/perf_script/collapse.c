/* A sample costs one look-up for each line and one for its stack: a stack is known by the ids of
 * its pieces of text, and is spelled out only when it is written. */
#include "export/perf_script/collapse.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "export/json/input.h"
#include "export/perf_script/scanner.h"
#include "export/pprof/pprof.h"
#include "export/ptk/reader.h"

struct collapser {
    struct collapse_options options;
    struct profile *notices;
    char *event;            /* the one that is kept */
    struct interner pieces; /* thread names and tidied frames */
    struct interner stacks; /* arrays of ids of pieces, outermost first */
    VEC(uint64_t) weights;  /* by stack */

    /* For the current file. */
    VEC(int) frame_pieces[2]; /* by the scanner's frame, outside and inside Java; the id plus 1 */
    uint64_t left_out;
    char other_event[64];

    struct bytes text;
    /* Samples whose stacks are yet to be looked up, which is faster for many at once. */
    VEC(uint32_t) keys;
    struct pending_sample {
        size_t key_end;
        uint64_t period;
    } pending[INTERNER_BATCH];
    size_t pending_count;
};

int collapser_create(const struct collapse_options *options, struct collapser **collapser)
{
    CLEANUP(cleanup_collapser) struct collapser *created = calloc(1, sizeof(*created));
    if (!created || (options->event && !(created->event = strdup(options->event))))
        return error_no_memory();
    created->options = *options;
    TRY(profile_create(&created->notices));
    *collapser = TAKE(created);
    return 0;
}

void collapser_destroy(struct collapser *collapser)
{
    if (!collapser)
        return;
    profile_destroy(collapser->notices);
    free(collapser->event);
    interner_deinit(&collapser->pieces);
    interner_deinit(&collapser->stacks);
    vec_deinit(&collapser->weights);
    vec_deinit(&collapser->frame_pieces[0]);
    vec_deinit(&collapser->frame_pieces[1]);
    vec_deinit(&collapser->text);
    vec_deinit(&collapser->keys);
    free(collapser);
}

const struct profile *collapser_notices(const struct collapser *collapser)
{
    return collapser->notices;
}

static int intern_text(struct collapser *collapser)
{
    size_t length = EXCHANGE(collapser->text.count, 0);
    return interner_add(&collapser->pieces, length ? collapser->text.items : "", length);
}

static int add_id(struct bytes *text, const char *before, struct span id)
{
    TRY(bytes_add_text(text, before));
    return span_length(id) ? bytes_add(text, id.start, span_length(id)) : bytes_add_text(text, "?");
}

static int thread_piece(struct collapser *collapser, const struct script_header *header)
{
    struct bytes *text = &collapser->text;
    struct span name = span_length(header->comm) ? header->comm : span_of(SCRIPT_UNKNOWN);
    TRY(bytes_add(text, name.start, span_length(name)));
    vec_each(c, text)
        *c = (char)(*c == ' ' ? '_' : *c == ';' ? ':' : *c);
    if (collapser->options.pid || collapser->options.tid)
        TRY(add_id(text, "-", header->pid));
    if (collapser->options.tid)
        TRY(add_id(text, "/", header->tid));
    return intern_text(collapser);
}

static int add_pending_samples(struct collapser *collapser)
{
    size_t count = EXCHANGE(collapser->pending_count, 0), start = collapser->keys.count = 0;
    struct interned keys[INTERNER_BATCH] = {0};
    for (size_t i = 0; i < count; start = collapser->pending[i++].key_end)
        keys[i] = (struct interned){(const char *)(collapser->keys.items + start),
                                    (collapser->pending[i].key_end - start) * sizeof(uint32_t)};
    int stacks[INTERNER_BATCH];
    interner_find_many(&collapser->stacks, keys, count, stacks);
    for (size_t i = 0; i < count; i++) {
        size_t stack = stacks[i] >= 0
                           ? stacks[i]
                           : TRY(interner_add(&collapser->stacks, keys[i].text, keys[i].length));
        TRY(vec_extend(&collapser->weights, stack + 1));
        uint64_t *weight = &collapser->weights.items[stack];
        if (__builtin_add_overflow(*weight, collapser->pending[i].period, weight))
            return error_set(ERANGE, "its periods add up to more than 64 bits hold");
    }
    return 0;
}

static int add_sample(struct collapser *collapser, const struct script_scanner *scanner)
{
    bool is_java = span_starts_with(scanner->header.comm, "java");
    TRY(vec_extend(&collapser->frame_pieces[is_java], scanner->frames.count));
    TRY(vec_reserve(&collapser->keys, collapser->keys.count + scanner->stack.count + 1));
    uint32_t *key = collapser->keys.items + collapser->keys.count;
    *key++ = TRY(thread_piece(collapser, &scanner->header));
    for (size_t i = scanner->stack.count; i--;) {
        uint32_t frame = scanner->stack.items[i];
        int *piece = &collapser->frame_pieces[is_java].items[frame];
        if (!*piece) {
            TRY(tidy_frame(&scanner->frames.items[frame], collapser->options.tidy, is_java,
                           &collapser->text));
            *piece = TRY(intern_text(collapser)) + 1;
        }
        *key++ = *piece - 1;
    }
    collapser->keys.count = key - collapser->keys.items;
    collapser->pending[collapser->pending_count++] =
        (struct pending_sample){collapser->keys.count, scanner->header.period};
    return collapser->pending_count == INTERNER_BATCH ? add_pending_samples(collapser) : 0;
}

static int filter_sample(struct collapser *collapser, const struct script_scanner *scanner)
{
    struct span event = scanner->header.event;
    if (!collapser->event && !(collapser->event = strndup(event.start, span_length(event))))
        return error_no_memory();
    if (span_is(event, collapser->event) ||
        (collapser->options.event && span_is(script_event_stem(event), collapser->event)))
        return add_sample(collapser, scanner);
    if (!collapser->left_out++)
        snprintf(collapser->other_event, sizeof(collapser->other_event), "%.*s",
                 (int)span_length(event), event.start);
    return 0;
}

static int refuse_profile(const char *what)
{
    return error_remedy(error_set(EBADMSG, "it is %s, not perf script text", what),
                        "fold it with 'ptk export --format folded'");
}

static int read_source(struct collapser *collapser, struct source *source)
{
    if (ptk_is_next(source))
        return refuse_profile("a ptk profile");
    if (pprof_is_next(source))
        return refuse_profile("a pprof file");
    TRY(source_begin_text(source));
    if (json_input_is_next(source))
        return refuse_profile("JSON");
    CLEANUP(script_scanner_deinit) struct script_scanner scanner = {.source = source};
    collapser->frame_pieces[0].count = collapser->frame_pieces[1].count = collapser->left_out = 0;
    while (TRY(script_scanner_next(&scanner)))
        TRY(filter_sample(collapser, &scanner));
    TRY(add_pending_samples(collapser));
    if (scanner.lost)
        TRY(source_warn(source, collapser->notices, NULL, "perf lost %s samples",
                        format_count(scanner.lost).text));
    if (collapser->left_out && !collapser->options.event)
        TRY(source_warn(source, collapser->notices, "--event-filter=EVENT chooses another",
                        "kept the event '%s', and left out %s samples of others, such as '%s'",
                        collapser->event, format_count(collapser->left_out).text,
                        collapser->other_event));
    return script_scanner_finish(&scanner, collapser->notices);
}

int collapser_read(struct collapser *collapser, const char *path)
{
    CLEANUP(source_deinit) struct source source;
    int code = source_init(&source, path);
    if (code >= 0)
        code = read_source(collapser, &source);
    return code < 0 ? error_prefix(code, "cannot read %s", source.name) : 0;
}

struct line {
    const char *stack;
    uint64_t weight;
};

static int compare_lines(const void *left, const void *right)
{
    return strcmp(((const struct line *)left)->stack, ((const struct line *)right)->stack);
}

/* Fills `escaped` with each piece as text. */
static int escape_pieces(const struct collapser *collapser, struct arena *arena,
                         struct interned *escaped)
{
    vec_each(piece, &collapser->pieces.strings) {
        AUTO_FREE char *plain = text_escape(TEXT_PLAIN, piece->text);
        escaped->length = plain ? strlen(plain) : 0;
        escaped->text = plain ? arena_strndup(arena, plain, escaped->length) : NULL;
        if (!escaped++->text)
            return -ENOMEM;
    }
    return 0;
}

static char *spell_stack(const struct interned *stack, const struct interned *pieces,
                         struct arena *arena)
{
    const uint32_t *ids = (const uint32_t *)stack->text;
    size_t count = stack->length / sizeof(*ids), length = 0;
    for (size_t i = 0; i < count; i++)
        length += pieces[ids[i]].length;
    char *text = arena_alloc(arena, length + 1), *end = text;
    if (!text)
        return NULL;
    for (size_t i = 0; i < count; i++)
        end = mempcpy(end, pieces[ids[i]].text, pieces[ids[i]].length);
    *end = '\0';
    return text;
}

int collapser_write(struct collapser *collapser, FILE *out)
{
    if (!collapser->pieces.strings.count)
        return error_remedy(error_set(ENOENT, "no sample is of the event '%s'", collapser->event),
                            "the input has '%s'", collapser->other_event);
    CLEANUP(arena_deinit) struct arena arena = {0};
    AUTO_VEC VEC(struct interned) pieces = {0};
    TRY(vec_extend(&pieces, collapser->pieces.strings.count));
    TRY(escape_pieces(collapser, &arena, pieces.items));
    AUTO_VEC VEC(struct line) lines = {0};
    for (size_t i = 0; i < collapser->weights.count; i++) {
        const char *stack = spell_stack(&collapser->stacks.strings.items[i], pieces.items, &arena);
        TRY(stack ? vec_push(&lines, (struct line){stack, collapser->weights.items[i]}) : -ENOMEM);
    }
    vec_sort(&lines, compare_lines);
    vec_each(line, &lines) {
        /* Different pieces can spell the same stack, as when a frame is dropped. */
        if (line != vec_last(&lines) && compare_lines(line, line + 1) == 0)
            line[1].weight += line->weight;
        else
            fprintf(out, "%s %" PRIu64 "\n", line->stack, line->weight);
    }
    return 0;
}
