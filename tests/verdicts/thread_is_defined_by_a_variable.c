// The thread that a variable defines outlives `main`.
// options: --profile zephyr
// violated: assertion
#include <assert.h>

typedef struct { long long ticks; } k_timeout_t;
typedef void (*k_thread_entry_t)(void *, void *, void *);
struct k_thread { long words[8]; };
struct k_msgq { void *waiting[2]; unsigned long msg_size; unsigned max_msgs; char *buffer_start; };
struct _static_thread_data { struct k_thread *init_thread; k_thread_entry_t init_entry; void *init_p1, *init_p2, *init_p3; int init_delay; };
int k_msgq_put(struct k_msgq *, const void *, k_timeout_t), k_msgq_get(struct k_msgq *, void *, k_timeout_t);
int k_thread_join(struct k_thread *, k_timeout_t);
struct k_thread *k_thread_create(struct k_thread *, void *, long, k_thread_entry_t, void *, void *, void *, int, int, k_timeout_t);
#define K_FOREVER ((k_timeout_t){ -1 })

static struct k_msgq numbers = { .msg_size = sizeof(short), .max_msgs = 2 };
static struct k_thread adder, sender;

static void add(void *queue, void *b, void *c) {
    short first, second;
    k_msgq_get(queue, &first, K_FOREVER);
    k_msgq_get(queue, &second, K_FOREVER);
    assert(first != 3 || second != 4);
}

static void send(void *a, void *b, void *number) { k_msgq_put(&numbers, &(short){ (long)number }, K_FOREVER); }

struct _static_thread_data definition = { &adder, add, &numbers };

int main(void) {
    k_thread_join(k_thread_create(&sender, 0, 0, send, 0, 0, (void *)3, 1, 0, (k_timeout_t){ 0 }), K_FOREVER);
    k_thread_create(&sender, 0, 0, send, 0, 0, (void *)4, 1, 0, (k_timeout_t){ 0 });
}
