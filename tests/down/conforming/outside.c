// proved
/* Functions with no body, of the C library and of the user's. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum level { LOW, HIGH };
short read_sensor(int channel, const char *why);
void log_value(long value);
const char *lookup(void);
_Noreturn void panic(void);

static long last;
static time_t stamp;

int sample(void)
{
    last = read_sensor(1, "first");
    log_value(last);
    printf("%ld\n", last);
    if (last < 0)
        panic();
    return read_sensor(2, "second") > last;
}

int jitter(void) { return rand() >> 28; }
long mark(void) { return time(&stamp); }
int is_known(void) { return lookup() != NULL; }
void quit(int code) { last = 0; if (code) exit(code); }
