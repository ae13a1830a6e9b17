#include <pthread.h>
#include <stdlib.h>

struct table {
    pthread_mutex_t lock;
    unsigned used;
    unsigned char marks[100];
};

struct table *table_create(void) {
    struct table *table = calloc(1, sizeof *table);
    if (table) pthread_mutex_init(&table->lock, NULL);
    return table;
}

int table_add(struct table *table, unsigned char mark) {
    unsigned char history[80] = {0};
    pthread_mutex_lock(&table->lock);
    if (table->used != 100) table->marks[table->used++] = mark;
    history[mark & 63] = mark;
    int share = 100 / (history[table->marks[0] & 63] + 1);
    pthread_mutex_unlock(&table->lock);
    return share;
}
