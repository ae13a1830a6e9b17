// assume: `tick` is an interrupt handler.
// assume: `irq_off` masks interrupts.
// assume: `irq_on` unmasks interrupts.
// assume: Accesses to `ready` are atomic.
// proved: data-race, deadlock
// proved: `limit` shall always be between 1 and 3.
// proved: `events` shall never exceed `limit`.
// proved: It shall be possible that `events == 3`.
void irq_off(void);
void irq_on(void);
void attach(void (*handler)(void));
static volatile int ready, events, limit;

static void tick(void) { ready = 1; if (events < limit) events++; }

int main(void)
{
    limit = 3;
    attach(tick);
    irq_on();
    while (!ready) {}
    for (;;) {
        irq_off();
        if (events > 0)
            events--;
        irq_on();
    }
}
