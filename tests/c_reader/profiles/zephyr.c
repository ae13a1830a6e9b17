#include <assert.h>

typedef struct { long long ticks; } k_timeout_t;
typedef struct { int key; } k_spinlock_key_t;
struct k_mutex { void *queue; int priority; };
struct k_sem { void *queue; unsigned count, limit; };
struct k_spinlock { long locked; };
int k_mutex_lock(struct k_mutex *, k_timeout_t), k_mutex_unlock(struct k_mutex *), k_sem_take(struct k_sem *, k_timeout_t);
void k_sem_give(struct k_sem *), k_spin_unlock(struct k_spinlock *, k_spinlock_key_t);
k_spinlock_key_t k_spin_lock(struct k_spinlock *);
static struct k_mutex defined = { &defined.queue, 14 }, blank;
static struct k_sem slots = { .queue = &slots.queue, .count = 1, .limit = 2 };
static struct k_spinlock spin;

void recursive(void) {
    assert(k_mutex_lock(&defined, (k_timeout_t){ -1 }) == 0 && k_mutex_lock(&defined, (k_timeout_t){ 0 }) == 0);
    k_mutex_unlock(&defined);
    k_mutex_unlock(&defined);
    k_mutex_lock(&blank, (k_timeout_t){ -1 }); //! lock-misuse: never initialised
}
void saturates(void) { //! stuck
    k_sem_give(&slots);
    k_sem_give(&slots);
    assert(k_sem_take(&slots, (k_timeout_t){ 0 }) == 0 && k_sem_take(&slots, (k_timeout_t){ -1 }) == 0);
    assert(k_sem_take(&slots, (k_timeout_t){ 0 }) == -16 && k_sem_take(&slots, (k_timeout_t){ 5 }) == -11);
    k_sem_take(&slots, (k_timeout_t){ -1 });
}
void spins(void) { k_spin_unlock(&spin, k_spin_lock(&spin)); }
