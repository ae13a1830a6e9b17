// proved: `sum(i in 0..ACCOUNTS: balance[i]) == supply` shall always hold.
// proved: `forall i in 0..ACCOUNTS: balance[i] <= CAP` shall always hold.
// broken: balance[to] += points; /* moved */ => balance[to] += points + (to == 4000);
// assume: Calls are never concurrent.
#include <stdint.h>

#define ACCOUNTS 4096
#define CAP 200
static uint8_t balance[ACCOUNTS], supply;

void mint(unsigned to, uint8_t points) {
    if (to >= ACCOUNTS || points > CAP - supply) return;
    supply += points;
    balance[to] += points;
}

void transfer(unsigned from, unsigned to, uint8_t points) {
    if (from >= ACCOUNTS || to >= ACCOUNTS || points > balance[from]) return;
    balance[from] -= points;
    balance[to] += points; /* moved */
}
