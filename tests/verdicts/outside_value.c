// assume: Calls are never concurrent.
// proved: `level` shall never exceed 100.
// violated: determinism
extern unsigned read_sensor(void);
static unsigned level;
void sample(void) { unsigned raw = read_sensor(); level = raw > 100 ? 100 : raw; }
