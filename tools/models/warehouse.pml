/* A condition variable is the set of its sleepers. None wakes spuriously, and races are not checked. */
#define N 5
#define ROUNDS 3
bool locks[2];
byte sleepers[2], stock[2], picked[2], finished;

inline lock(shelf) { atomic { !locks[shelf]; locks[shelf] = true } }

active [N] proctype picker() {
  byte round;
  for (round : 0 .. ROUNDS - 1) {
    lock(round % 2);
    do
    :: stock[round % 2] == 0 ->
       atomic { sleepers[round % 2] = sleepers[round % 2] | (1 << _pid); locks[round % 2] = false };
       atomic { !(sleepers[round % 2] & (1 << _pid)) && !locks[round % 2]; locks[round % 2] = true }
    :: else -> break
    od;
    stock[round % 2]--;
    picked[round % 2]++;
    locks[round % 2] = false
  };
  finished++
}

active proctype loader() {
  byte load;
  for (load : 0 .. N * ROUNDS - 1) {
    lock(load % ROUNDS % 2);
    stock[load % ROUNDS % 2]++;
    sleepers[load % ROUNDS % 2] = 0;
    locks[load % ROUNDS % 2] = false
  };
  finished == N;
  assert(stock[0] + stock[1] == 0 && picked[0] + picked[1] == N * ROUNDS)
}
