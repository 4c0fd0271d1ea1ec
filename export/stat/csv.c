/* One line a measure, under a heading. The first columns are in the order of perf stat -x. */
#include <ctype.h>
#include <string.h>

#include "export/stat/formats.h"

static const char *const headings[] = {
    "value", "unit", "name", "status", "scope",     "coverage", "source", "runs",   "min",
    "p99",   "max",  "low",  "high",   "reference", "change",   "failed", "reason",
};

struct csv {
    FILE *out;
    const char *separator;
    bool in_line;
};

static void start_field(struct csv *csv)
{
    if (csv->in_line)
        fputs(csv->separator, csv->out);
    csv->in_line = true;
}

static void end_line(struct csv *csv)
{
    fputc('\n', csv->out);
    csv->in_line = false;
}

/* Plain words stay unquoted, for cut and awk. */
static void write_text(struct csv *csv, const char *text)
{
    start_field(csv);
    if (!text)
        return;
    bool is_plain = isalnum((unsigned char)text[0]) && !strstr(text, csv->separator);
    for (const char *c = text; *c; c++)
        is_plain = is_plain && (isalnum((unsigned char)*c) || strchr("_-+.:/=", *c));
    text_write(csv->out, is_plain ? TEXT_PLAIN : TEXT_CSV, text);
}

static void write_number(struct csv *csv, double value)
{
    start_field(csv);
    if (isfinite(value))
        fprintf(csv->out, value == floor(value) ? "%.0f" : "%.15g", value);
}

static void write_heading(struct csv *csv, bool has_time)
{
    if (has_time)
        write_text(csv, "time_s");
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        write_text(csv, headings[i]);
    end_line(csv);
}

static void write_row(struct csv *csv, const struct stat_row *row, bool failed)
{
    const struct measure *measure = row->measure;
    const struct spread *spread = &row->spread;
    write_number(csv, spread->median.value);
    write_text(csv, measure->unit);
    write_text(csv, row->label);
    write_text(csv, measure_status_names[measure->status]);
    write_text(csv, measure->scope);
    write_number(csv, measure->coverage);
    write_text(csv, measure->source);
    write_number(csv, (double)spread->count);
    write_number(csv, spread->min);
    write_number(csv, spread->p99);
    write_number(csv, spread->max);
    write_number(csv, spread->count > 1 ? spread->median.low : NAN);
    write_number(csv, spread->count > 1 ? spread->median.high : NAN);
    write_number(csv, row->other_median);
    write_number(csv, row->ratio.value - 1);
    write_text(csv, failed ? "true" : "false");
    write_text(csv, measure->reason);
    end_line(csv);
}

/* The totals that follow intervals have an empty time. */
static void write_rows(struct csv *csv, const struct stat_report *report, bool has_time,
                       double time_s)
{
    vec_each(row, &report->rows) {
        if (row->is_metric && !measure_has_value(row->measure))
            continue;
        if (has_time)
            write_number(csv, time_s);
        write_row(csv, row, report->question.result->failed);
    }
}

int stat_write_csv(FILE *out, const struct stat_report *report, const struct stat_style *style)
{
    struct csv csv = {.out = out, .separator = style->separator};
    if (!style->has_intervals)
        write_heading(&csv, false);
    write_rows(&csv, report, style->has_intervals, NAN);
    return 0;
}

int stat_write_csv_interval(FILE *out, const struct stat_report *report, double end_s,
                            bool is_first, const struct stat_style *style)
{
    struct csv csv = {.out = out, .separator = style->separator};
    if (is_first)
        write_heading(&csv, true);
    write_rows(&csv, report, true, end_s);
    return 0;
}
