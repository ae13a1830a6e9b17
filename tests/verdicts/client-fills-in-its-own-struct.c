// assume: Calls are never concurrent.
// holds: `c->value` shall never exceed `c->limit`.
// holds: When `c` is NULL, `counter_step` shall return -1.
// violated: When `c` is NULL, `counter_step` shall return 0.
// holds: `counter_read` shall set `*out` to `c->value`.
// violated: `counter_read` shall leave `*out` unchanged.
#include <stddef.h>

struct counter { unsigned value, limit; };

void counter_init(struct counter *c) { c->value = 0; c->limit = 2; }

int counter_step(struct counter *c) {
    if (c == NULL) return -1;
    if (c->value < c->limit) c->value++;
    return 0;
}

void counter_read(struct counter *c, unsigned *out) {
    if (out) *out = c->value;
}
