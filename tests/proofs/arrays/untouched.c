// proved: `touch` shall ensure `forall i in 0..1000: i != slot ==> uses[i] == old(uses[i])`.
// broken: uses[slot]++ => uses[slot == 999 ? 0 : slot]++
// assume: Calls are never concurrent.
static unsigned uses[1000];

void touch(unsigned slot) {
    if (slot < 1000) uses[slot]++;
}
