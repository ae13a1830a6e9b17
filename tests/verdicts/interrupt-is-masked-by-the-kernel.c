// options: --profile zephyr
// assume: `tick` is an interrupt handler.
// proved: data-race
// proved: `a == b` shall always hold.
unsigned irq_lock(void);
void irq_unlock(unsigned key);
static char a, b;

void tick(void) { a = b = 1; }
void clear(void) { unsigned key = irq_lock(); a = 0; b = 0; irq_unlock(key); }
