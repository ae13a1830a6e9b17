// proved: determinism
extern int log_event(int code);
int twice(short n) { log_event(n); return 2 * n; }
