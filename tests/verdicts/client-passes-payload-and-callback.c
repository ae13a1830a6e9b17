// assume: Only one thread calls `job_set` and `job_run`.
// assume: `work` returns a value such that `result >= 0 && result < 3`.
// holds: `job_set` shall set `context` to `payload`.
// holds: `job_run` shall return a value that is less than 3.
// violated: `job_run` shall return a value that is less than 2.
static int (*job)(void *);
static void *context;

void job_set(int (*work)(void *), void *payload) { job = work; context = payload; }
int job_run(void) { return job ? job(context) : 0; }
