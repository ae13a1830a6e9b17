// unknown: conformance
// All else is unknown.
#include <signal.h>
#include <unistd.h>

static volatile sig_atomic_t stops;

static void on_signal(int number) { stops = number; }

int main(void) {
    struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGINT, &action, NULL);
    while (!stops) sleep(1);
    return 0;
}
