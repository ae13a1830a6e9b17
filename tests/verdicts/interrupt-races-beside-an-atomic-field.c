// assume: `on_byte` is an interrupt handler.
// assume: Accesses to `uart.tx.head` are atomic.
// violated: data-race
static struct {
    struct ring { int head; } tx, rx;
} uart;

void on_byte(void) { uart.tx.head = uart.rx.head = 1; }
int received(void) { return uart.rx.head; }
