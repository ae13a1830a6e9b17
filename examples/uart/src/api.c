/* A UART receiver. The interrupt handler fills a ring, and the application empties it. */
#include <stdbool.h>
#include <stdint.h>

#define SLOTS 4

void irq_disable(void);
void irq_enable(void);
uint8_t uart_data_register(void);

static uint8_t slots[SLOTS];
static volatile uint8_t oldest, length;
static volatile bool overrun;

void UART_IRQHandler(void)
{
    uint8_t byte = uart_data_register();

    if (length == SLOTS) {
        overrun = true;
        return;
    }
    slots[(oldest + length) % SLOTS] = byte;
    length++;
}

/* Gives the oldest byte, or -1 if there is none. */
int uart_read(void)
{
    int byte = -1;

    irq_disable();
    if (length > 0) {
        byte = slots[oldest];
        oldest = (oldest + 1) % SLOTS;
        length--;
    }
    irq_enable();
    return byte;
}

/* Says whether a byte has been dropped since the last call. */
bool uart_take_overrun(void)
{
    irq_disable();
    bool dropped = overrun;
    overrun = false;
    irq_enable();
    return dropped;
}
