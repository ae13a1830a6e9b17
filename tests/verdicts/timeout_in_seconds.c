// A loop on a floating-point number of seconds may run any number of times.
// violated: assertion
#include <assert.h>
#include <time.h>

void wait_a_second(void) {
    time_t start = time(0);
    double passed = 0.0;
    int rounds = 0;
    while (passed < 1.0 && rounds < 2) {
        passed = difftime(time(0), start);
        rounds++;
    }
    assert(rounds == 2);
}
