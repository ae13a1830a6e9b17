// assume: `finish` is an interrupt handler.
// assume: `irq_off` masks interrupts.
// assume: `irq_on` unmasks interrupts.
// violated: deadlock
#include <assert.h>
void irq_off(void);
void irq_on(void);
static volatile int done, waiting;

void finish(void) { assert(!waiting); done = 1; }
void await(void) { irq_off(); waiting = 1; while (!done) {} waiting = 0; irq_on(); }
