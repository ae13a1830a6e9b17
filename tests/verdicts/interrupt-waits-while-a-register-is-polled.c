// assume: Calls are never concurrent.
// assume: `receive` is an interrupt handler.
// assume: `irq_off` masks interrupts.
// assume: `irq_on` unmasks interrupts.
// holds: assertion, data-race
// holds: `sending == 0` shall always hold.
#include <assert.h>
#define STATUS (*(volatile unsigned *)0x40001004)
void irq_off(void);
void irq_on(void);
static char sending;

void receive(void) { assert(!sending); }
void send_byte(void) { irq_off(); sending = 1; while (!(STATUS & 2)) {} sending = 0; irq_on(); }
