// assume: Calls are never concurrent.
// assume: `tick` is an interrupt handler.
// assume: `irq_off` masks interrupts.
// assume: `irq_on` unmasks interrupts.
// violated: data-race
void irq_off(void);
void irq_on(void);
static char a, b;

void tick(void) { a = b = 1; }
static void clear_a(void) { irq_off(); a = 0; irq_on(); }
void clear(void) { irq_off(); clear_a(); b = 0; irq_on(); }
