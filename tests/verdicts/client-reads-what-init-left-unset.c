// assume: Calls are never concurrent.
// violated: uninitialized
struct pair { int first, second; };

void pair_init(struct pair *p) { p->first = 0; }
int pair_second(const struct pair *p) { return p->second; }
