// violated: assertion
#include <assert.h>

int main(void)
{
    unsigned up = 0, down = 900000000, odd = 0;
    for (; up <= 700000000; up++) {
        if (up % 2)
            odd++;
        if (up > 123456789)
            down--;
    }
    assert(odd != 350000000 || down != 323456789);
    return 0;
}
