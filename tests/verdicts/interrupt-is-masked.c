// assume: `tick` is an interrupt handler.
// assume: `irq_off` masks interrupts.
// assume: `irq_on` unmasks interrupts.
// proved: data-race
// proved: `take` shall decrease `pending` by `result`.
// proved: `pending + spare == 3` shall always hold.
// proved: When `pending < 3`, `tick` shall increase `pending` by 1.
void irq_off(void);
void irq_on(void);
static unsigned char pending, spare = 3;

void tick(void) { if (pending < 3) { pending++; spare--; } }

int take(void)
{
    irq_off();
    int took = pending > 0;
    if (took) { pending--; spare++; }
    irq_on();
    return took;
}
