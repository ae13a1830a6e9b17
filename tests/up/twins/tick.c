// clients: 1
// calls: 2
// reached: good_R2
// reached if BROKEN: bad_data_race bad_R1 good_R2
/* A handler counts, and the application takes the count with interrupts masked. */
void irq_off(void);
void irq_on(void);

static unsigned char pending, total, taken;

void tick(void)
{
    if (total < 2) {
        total++;
        pending++;
    }
}

void collect(void)
{
    irq_off();
    unsigned char count = pending;
#ifdef BROKEN
    irq_on();
    pending = 0;
    irq_off();
#else
    pending = 0;
#endif
    taken += count;
    irq_on();
}

int is_balanced(void)
{
    irq_off();
    int balanced = pending + taken == total;
    irq_on();
    return balanced;
}
