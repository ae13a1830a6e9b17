// assume: Calls are never concurrent.
// unknown: memory
// All else is unknown.
static void *context;

void keep(void *payload) { context = payload; }
int look(void) { return context ? *(int *)context : 0; }
