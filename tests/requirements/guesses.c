#include <errno.h>
#include <stdbool.h>

static int used, size;

int probe(void);

void table_init(void) { used = 0; }

int pool_init(int wanted) {
    if (wanted <= 0) return EINVAL;
    table_init();
    size = wanted;
    return 0;
}

bool quick_init(void) {
    size = 1;
    return probe() != 0;
}

void slot_take(void) { used++; }

/* None of these three ends the pool. */
void slot_free(void) { used--; }
int slots_free(void) { return size - used; }
void range_free(int count) { used = count ? 0 : 1; }

void pool_deinit(void) { size = 0; }
