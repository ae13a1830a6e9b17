// options: --target msp430
// assume: Calls are never concurrent.
// assume: `tick` is an interrupt handler.
// violated: data-race
// violated: `now` shall ensure `result == 65535 || result == 65536`.
static volatile unsigned long ticks = 65535;

void tick(void) { ticks = 65536; }
unsigned long now(void) { return ticks; }
