#include <pthread.h>
#include <stdint.h>

enum phase { OPEN, FUNDED };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t other = PTHREAD_MUTEX_INITIALIZER;
static uint32_t goal, raised, fee = 2;
static enum phase state;

void fund_init(uint32_t target) {
  goal = target;
  raised = 0;
}

int invest(uint32_t value) {
  int result = -1;
  pthread_mutex_lock(&lock);
  if (state == OPEN && value <= 1000) {
    raised = raised + value;
    result = 0;
  }
  pthread_mutex_unlock(&lock);
  return result;
}

int fund_close(void) {
  pthread_mutex_lock(&lock);
  if (raised >= goal) state = FUNDED;
  int funded = state == FUNDED;
  pthread_mutex_unlock(&lock);
  return funded;
}

uint32_t cost(uint32_t count) {
  pthread_mutex_lock(&other);
  pthread_mutex_unlock(&other);
  return count * fee;
}
