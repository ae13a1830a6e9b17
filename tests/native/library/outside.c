#include <pthread.h>

struct reading { int raw; char unit; };
int sensor(void);
void fetch(int *low, int *high);
int measure(const int *settings, struct reading *out);
struct reading latest(void);
void beep(void);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int level, bounds[2];

static int span(void) {
  int low, high;
  fetch(&low, &high);
  return low < high;
}

int poll(void) {
  int settings = 3;
  struct reading reading;
  pthread_mutex_lock(&lock);
  sensor();
  level = sensor();
  if (measure(&settings, &reading) == 0) level = reading.raw;
  fetch(&bounds[0], &bounds[1]); fetch(&bounds[1], &bounds[0]);
  if (level > 10) beep();
  pthread_mutex_unlock(&lock);
  return span() + span() + latest().unit;
}
