// options: --profile zephyr
// assume: `tick` is an interrupt handler.
// unknown: data-race
// All else is unknown.
void k_sched_lock(void);
void k_sched_unlock(void);
static char a;

void tick(void) { a = 1; }
void clear(void) { k_sched_lock(); a = 0; k_sched_unlock(); }
