static unsigned hits, last, peak;

void hit(void) { hits = hits + 1; }

unsigned record(unsigned value) {
  unsigned before = last;
  last = value;
  if (last > peak) peak = last;
  last = last;
  return before + hits;
}
