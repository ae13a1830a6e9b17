// violated: assertion
#include <assert.h>

extern unsigned sense(void);

int main(void)
{
    unsigned rounds = sense(), total = 0;
    if (rounds > 1000)
        return 0;
    for (unsigned i = 0; i < rounds; i++)
        total += i;
    assert(total != 666);
    return 0;
}
