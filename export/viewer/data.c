#include "export/viewer/data.h"

#include "export/viewer/brief_name.h"

enum {
    LABELS_PER_ELEMENT = 256
};

/* The low bits of a node's first number; the rest is its label. */
enum {
    NODE_HAS_WEIGHT = 1,
    NODE_HAS_PARENT = 2, /* else its parent is the node before it */
    NODE_FLAG_BITS = 2,
};

static void open_element(FILE *out, const char *name, size_t index)
{
    fprintf(out, "<data class=\"%s-%zu\">", name, index);
}

static void close_element(FILE *out)
{
    fputs("</data>\n", out);
}

void number_stream_flush(struct number_stream *stream)
{
    open_element(stream->out, stream->name, stream->index);
    fwrite(stream->text, 1, stream->length, stream->out);
    close_element(stream->out);
    stream->length = 0;
}

/* A line each: a letter for the tone, a digit for the shade, the name, a tab and the module;
 * then, if the name has a brief form, a tab and that. */
static void write_labels(FILE *out, size_t index, const struct flame *flame)
{
    for (size_t first = 0; first < flame->labels.count; first += LABELS_PER_ELEMENT) {
        open_element(out, "labels", index);
        for (size_t i = first; i < MIN(first + LABELS_PER_ELEMENT, flame->labels.count); i++) {
            const struct flame_label *label = &flame->labels.items[i];
            putc_unlocked('a' + (int)label->tone, out);
            putc_unlocked('0' + (int)tone_shade(label->name), out);
            text_write(out, TEXT_XML, label->name);
            putc_unlocked('\t', out);
            text_write(out, TEXT_XML, label->module);
            struct brief_name brief = brief_name(label->name);
            if (brief.text[0]) {
                putc_unlocked('\t', out);
                text_write(out, TEXT_XML, brief.text);
            }
            putc_unlocked('\n', out);
        }
        close_element(out);
    }
}

static void put_node(struct number_stream *stream, const struct flame *flame, size_t id)
{
    const struct label_tree *tree = flame->tree;
    uint32_t parent = label_tree_parent(tree, id);
    int end = label_tree_end(tree, id);
    uint64_t first = 0, second = 0;
    if (end >= 0) {
        first =
            flame->diff ? flame->parts.items[end].of[SIDE_BEFORE] : tree->costs.items[end].weight;
        second =
            flame->diff ? flame->parts.items[end].of[SIDE_AFTER] : tree->costs.items[end].samples;
    }
    unsigned flags =
        (first || second ? NODE_HAS_WEIGHT : 0) | (parent + 1 != id ? NODE_HAS_PARENT : 0);
    number_stream_put(stream, (uint64_t)label_tree_label(tree, id) << NODE_FLAG_BITS | flags);
    if (flags & NODE_HAS_PARENT)
        number_stream_put(stream, id - parent);
    if (flags & NODE_HAS_WEIGHT) {
        number_stream_put(stream, first);
        number_stream_put(stream, second);
    }
    if (flame->gaps.count)
        number_stream_put(stream, flame->gaps.items[id]);
    if (flame->colours.count) {
        struct colour colour = flame->colours.items[label_tree_stretch(tree, id)];
        number_stream_put(stream, colour.tone * TONE_SHADES + colour.shade);
    }
}

void data_write_flame(FILE *out, size_t index, const struct flame *flame)
{
    write_labels(out, index, flame);
    struct number_stream stream = {.out = out, .name = "nodes", .index = index};
    number_stream_put(&stream, label_tree_size(flame->tree));
    number_stream_put(&stream, flame->gaps.count != 0);
    number_stream_put(&stream, flame->colours.count != 0);
    for (size_t id = 0; id < label_tree_size(flame->tree); id++)
        put_node(&stream, flame, id);
    number_stream_flush(&stream);
}

int data_write_about(FILE *out, const json_t *about)
{
    AUTO_FREE char *text = json_dumps(about, JSON_COMPACT | JSON_ENSURE_ASCII);
    if (!text)
        return error_no_memory();
    open_element(out, "about", 0);
    text_write(out, TEXT_XML, text);
    close_element(out);
    return 0;
}
