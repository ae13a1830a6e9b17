#include <assert.h>
#include <stdlib.h>

struct log { unsigned total; char initial; void *tag; };

struct log *log_create(const char *name) {
    struct log *log = calloc(1, sizeof *log);
    if (log) log->initial = name[0];
    return log;
}

void log_write(struct log *log, const unsigned char *bytes, int length) {
    assert(bytes != NULL);
    for (int i = 0; i < length; i++) log->total += bytes[i];
}

void log_tag(struct log *log, void *tag) { log->tag = tag; }

void log_total(struct log *log, unsigned *out) {
    if (out) *out = log->total;
}

void log_delete(struct log *log) { free(log); }
