#include "export/svg/picture.h"

#include <math.h>
#include <string.h>

#include "export/svg/label.h"
#include "export/viewer/about.h"

/* Sizes in px. Those of text follow the fonts in palette.css and standalone.css. */
enum {
    DEFAULT_WIDTH = 1200,
    MIN_WIDTH = 100,
    MARGIN = 16,
    ROW_HEIGHT = 18,
    LINE_HEIGHT = 18,
    AXIS_HEIGHT = 20,
    EMPTY_HEIGHT = 72,
    LABEL_PADDING = 4,
    SWATCH = 10,
    MIN_LABEL_COLUMNS = 3,
    MAX_PROBLEMS = 4,
    MAX_TIP_COLUMNS = 400,
};
#define LABEL_CHARACTER 6.65
#define NOTE_CHARACTER 6.6
#define TITLE_CHARACTER 11.5

/* Writes from the top down. Without `out` it only measures. */
struct pen {
    FILE *out;
    const struct picture *picture;
    double y;
    /* The last width that a tip gave, in words. A caller and its only callee have the same. */
    uint64_t width;
    struct short_text weight, share;
};

static double inner_width(const struct picture *picture)
{
    return picture->width - 2 * MARGIN;
}

/* Writes printable `text`, broken into lines at spaces. */
static int write_paragraph(struct pen *pen, const char *class, const char *text)
{
    size_t columns = (size_t)(inner_width(pen->picture) / NOTE_CHARACTER);
    while (*text) {
        size_t length = label_fitting_length(text, columns);
        const char *space = text[length] ? memrchr(text, ' ', length) : NULL;
        AUTO_FREE char *line = strndup(text, space ? (size_t)(space - text) + 1 : length);
        if (!line)
            return error_no_memory();
        text += strlen(line);
        pen->y += LINE_HEIGHT;
        if (pen->out) {
            fprintf(pen->out, "<text class=\"%s\" x=\"%d\" y=\"%.0f\">", class, MARGIN, pen->y);
            text_write(pen->out, TEXT_XML, line);
            fputs("</text>\n", pen->out);
        }
    }
    return 0;
}

static int write_facts(struct pen *pen)
{
    const json_t *facts = json_object_get(pen->picture->about, "facts");
    CLEANUP(arena_deinit) struct arena arena = {0};
    const char *line = "";
    for (size_t i = 0; i < json_array_size(facts); i++) {
        const char *fact = json_string_value(json_array_get(facts, i));
        line = arena_printf(&arena, "%s%s%s", line, i ? " · " : "", fact);
        if (!line)
            return -ENOMEM;
    }
    return write_paragraph(pen, "note", line);
}

static int write_header(struct pen *pen)
{
    const json_t *about = pen->picture->about, *problems = json_object_get(about, "problems");
    pen->y += MARGIN + 14;
    if (pen->out) {
        fprintf(pen->out, "<text class=\"heading\" x=\"%d\" y=\"%.0f\">", MARGIN, pen->y);
        TRY(label_write_shortened(pen->out, json_string_value(json_object_get(about, "title")),
                                  (size_t)(inner_width(pen->picture) / TITLE_CHARACTER)));
        fputs("</text>\n", pen->out);
    }
    pen->y += 2;
    TRY(write_facts(pen));
    size_t count = json_array_size(problems);
    for (size_t i = 0; i < MIN(count, MAX_PROBLEMS); i++) {
        const json_t *message = json_object_get(json_array_get(problems, i), "message");
        TRY(write_paragraph(pen, "warning", json_string_value(message)));
    }
    if (count > MAX_PROBLEMS) {
        char line[64];
        snprintf(line, sizeof(line), "and %zu more: see 'ptk report'", count - MAX_PROBLEMS);
        TRY(write_paragraph(pen, "warning", line));
    }
    pen->y += MARGIN;
    return 0;
}

static int write_tip(struct pen *pen, const struct box *box, const struct flame_label *label)
{
    FILE *out = pen->out;
    const struct picture *picture = pen->picture;
    const struct flame *flame = picture->flame;
    fputs("<title>", out);
    TRY(label_write_shortened(out, label->name, MAX_TIP_COLUMNS));
    if (flame->diff && box->colour.tone != TONE_THIN) {
        double before = (double)box->parts.of[SIDE_BEFORE] * flame->diff->scale;
        fprintf(out, " (%s before, %s after)",
                format_weight(picture->unit, (uint64_t)fmin(round(before), 0x1.fp63)).text,
                format_weight(picture->unit, box->parts.of[SIDE_AFTER]).text);
    } else if (!flame->diff) {
        if (EXCHANGE(pen->width, box->width) != box->width || !pen->weight.text[0]) {
            pen->weight = format_weight(picture->unit, box->width);
            pen->share = format_share(box->width, label_tree_total(flame->tree, 0));
        }
        fputs(" (", out);
        fputs(pen->weight.text, out);
        fputs(", ", out);
        text_write(out, TEXT_XML, pen->share.text);
        putc(')', out);
    }
    if (label->module[0]) {
        fputs(" in ", out);
        text_write(out, TEXT_XML, label->module);
    }
    fputs("</title>", out);
    return 0;
}

static int write_box(struct pen *pen, const struct box *box)
{
    const struct picture *picture = pen->picture;
    const struct flame *flame = picture->flame;
    static const struct flame_label thin = {"frames too narrow to draw", "", TONE_THIN};
    const struct flame_label *label =
        box->colour.tone == TONE_THIN ? &thin : flame_node_label(flame, box->node);
    double scale = inner_width(picture) / (double)label_tree_total(flame->tree, 0);
    double x = MARGIN + (double)box->start * scale, width = (double)box->width * scale;
    uint32_t line = picture->options->inverted ? box->row : picture->layout.rows - 1 - box->row;
    int y = (int)pen->y + (int)line * ROW_HEIGHT;
    /* Whole numbers print several times faster than fractions. */
    long left = lround(x * 100), drawn = lround((width - fmin(1, width / 4)) * 100);

    fprintf(pen->out, "<g class=\"%s s%u\">", tone_class(box->colour.tone), box->colour.shade);
    TRY(write_tip(pen, box, label));
    fprintf(pen->out, "<rect x=\"%ld.%02ld\" y=\"%d\" width=\"%ld.%02ld\" height=\"%d\"%s/>",
            left / 100, left % 100, y, drawn / 100, drawn % 100, ROW_HEIGHT - 1,
            width > 6 ? " rx=\"2\"" : "");
    double columns = (width - 2 * LABEL_PADDING) / LABEL_CHARACTER;
    if (columns >= MIN_LABEL_COLUMNS && box->colour.tone != TONE_THIN) {
        fprintf(pen->out, "<text x=\"%ld\" y=\"%d\">", lround(x) + LABEL_PADDING,
                y + ROW_HEIGHT - 6);
        TRY(label_write(pen->out, label->name, (size_t)columns));
        fputs("</text>", pen->out);
    }
    fputs("</g>\n", pen->out);
    return 0;
}

static int write_frames(struct pen *pen)
{
    const struct layout *layout = &pen->picture->layout;
    if (!layout->rows) {
        double bottom = pen->y + EMPTY_HEIGHT;
        TRY(write_paragraph(pen, "empty", "No samples: there is nothing to draw."));
        pen->y = fmax(pen->y, bottom);
        return 0;
    }
    if (pen->out) {
        fputs("<g class=\"frames\">\n", pen->out);
        vec_each(box, &layout->boxes)
            TRY(write_box(pen, box));
        fputs("</g>\n", pen->out);
    }
    pen->y += layout->rows * ROW_HEIGHT;
    return 0;
}

static int write_axis(struct pen *pen)
{
    if (!pen->picture->axis->stretches.count)
        return 0;
    double top = pen->y;
    pen->y += AXIS_HEIGHT;
    if (!pen->out)
        return 0;
    AUTO_VEC struct ticks ticks = {0};
    TRY(axis_ticks(pen->picture->axis, inner_width(pen->picture), &ticks));
    fputs("<g id=\"axis\" class=\"note\">\n", pen->out);
    vec_each(tick, &ticks)
        fprintf(pen->out,
                "<rect x=\"%.0f\" y=\"%.0f\" width=\"1\" height=\"%d\"/>"
                "<text x=\"%.0f\" y=\"%.0f\">%s</text>\n",
                MARGIN + tick->x, top, AXIS_HEIGHT - 2, MARGIN + tick->x + LABEL_PADDING,
                top + AXIS_HEIGHT - 6, tick->label.text);
    fputs("</g>\n", pen->out);
    return 0;
}

static void write_legend(struct pen *pen)
{
    bool used[TONE_COUNT] = {0};
    vec_each(box, &pen->picture->layout.boxes)
        used[box->colour.tone] = true;
    double x = MARGIN;
    pen->y += LINE_HEIGHT + 4;
    for (enum tone tone = 0; tone < TONE_COUNT; tone++) {
        const char *caption = tone_caption(tone);
        if (!used[tone] || !caption)
            continue;
        double width = SWATCH + 5 + (double)strlen(caption) * NOTE_CHARACTER;
        if (x > MARGIN && x + width > pen->picture->width - MARGIN) {
            x = MARGIN;
            pen->y += LINE_HEIGHT;
        }
        if (pen->out)
            fprintf(pen->out,
                    "<rect class=\"%s s2\" x=\"%.0f\" y=\"%.0f\" width=\"%d\" height=\"%d\" "
                    "rx=\"2\"/><text class=\"note\" x=\"%.0f\" y=\"%.0f\">%s</text>\n",
                    tone_class(tone), x, pen->y - SWATCH + 1, SWATCH, SWATCH, x + SWATCH + 5,
                    pen->y, caption);
        x += width + MARGIN;
    }
}

static int write_footnotes(struct pen *pen)
{
    const struct picture *picture = pen->picture;
    const struct layout *layout = &picture->layout;
    char line[256];
    if (picture->options->reverse && layout->rows)
        TRY(write_paragraph(pen, "note", "Reversed: stacks are merged from the leaf."));
    if (layout->thin_branches) {
        snprintf(
            line, sizeof(line), "Not drawn: %s %s narrower than %g px (together %s of the width).",
            format_count(layout->thin_branches).text,
            layout->thin_branches == 1 ? "branch" : "branches", about_min_width(picture->options),
            format_share(layout->thin_weight, label_tree_total(picture->flame->tree, 0)).text);
        TRY(write_paragraph(pen, "note", line));
    }
    if (layout->too_deep) {
        snprintf(line, sizeof(line), "Not drawn: frames past row %s.",
                 format_count(LAYOUT_MAX_ROWS).text);
        TRY(write_paragraph(pen, "note", line));
    }
    return 0;
}

static int write_parts(struct pen *pen)
{
    TRY(write_header(pen));
    bool inverted = pen->picture->options->inverted;
    TRY(inverted ? write_axis(pen) : write_frames(pen));
    TRY(inverted ? write_frames(pen) : write_axis(pen));
    write_legend(pen);
    return write_footnotes(pen);
}

int picture_init(struct picture *picture, const struct flame *flame, const struct axis *axis,
                 enum unit unit, const json_t *about, const struct flame_options *options)
{
    *picture = (struct picture){
        .flame = flame, .axis = axis, .about = about, .options = options, .unit = unit};
    picture->width = options->width ? (double)MAX(options->width, MIN_WIDTH) : DEFAULT_WIDTH;
    TRY(layout_init(&picture->layout, flame, about_min_width(options) / inner_width(picture)));
    struct pen pen = {.picture = picture};
    TRY(write_parts(&pen));
    picture->height = pen.y + MARGIN;
    return 0;
}

void picture_deinit(struct picture *picture)
{
    layout_deinit(&picture->layout);
}

int picture_write(FILE *out, const struct picture *picture)
{
    fputs("<g id=\"picture\">\n<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n", out);
    TRY(write_parts(&(struct pen){.out = out, .picture = picture}));
    fputs("</g>\n", out);
    return 0;
}
