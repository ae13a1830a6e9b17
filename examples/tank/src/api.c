/* Switches a tank's pump, which answers two seconds after it is told to. It runs twice a second. */
#include <stdbool.h>

#define DELAY 4

static bool pump_on = true;
static int ticks_left;

void tank_tick(bool is_high, bool is_low)
{
    if (ticks_left > 0) {
        if (--ticks_left == 0)
            pump_on = !pump_on;
    } else if (pump_on ? is_high : is_low) {
        ticks_left = DELAY;
    }
}
