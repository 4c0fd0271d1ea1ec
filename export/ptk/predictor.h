/* The predicted coding of .ptk columns: each value is coded by how it differs from what the rows
 * and columns before it suggest. A writer and a reader each keep one predictor for a whole file. */
#pragma once

#include "export/ptk/arithmetic.h"
#include "model/profile_tables.h"

struct predictor;

int predictor_create(struct predictor **predictor);
void predictor_destroy(struct predictor *predictor);
DEFINE_CLEANUP(predictor)

/* The numbers of the table's columns that can be predicted, ended by 0. They must be written in
 * this order, since each may depend on those before it. */
const uint8_t *predictor_columns(enum table_id table);

/* The rows of one chunk. */
struct row_range {
    const struct profile_table *table;
    const struct profile *profile;
    size_t first, end;
};

/* Encodes one of those columns, or decodes it into the rows. Decoding fails with -ERANGE, and no
 * message, at a value that is too large for its field. */
int predictor_code(struct predictor *predictor, const struct row_range *rows,
                   const struct profile_column *column, struct arithmetic *coder);
