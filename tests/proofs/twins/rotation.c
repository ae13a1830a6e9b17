// What is asserted comes round again only after three rounds.
// proves: assertion
// fault: c = 0x44 => c = 0x01
#include <assert.h>

extern int more(void);

void rotate(void)
{
    unsigned a = 0x11, b = 0x22, c = 0x44;
    while (more()) {
        assert((a & b) == 0);
        unsigned first = a;
        a = b;
        b = c;
        c = first;
    }
}
