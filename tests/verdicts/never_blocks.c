// proved: `post` shall never block.
// violated: `fetch` shall never block.
// holds: `fetch_if_ready` shall never block.
// violated: `enter` shall never block.
#include <pthread.h>
#include <semaphore.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
static sem_t room;
static _Bool ready;

static void await(void) { while (!ready) pthread_cond_wait(&posted, &lock); }

void box_init(void) { sem_init(&room, 0, 1); }
void post(void) { pthread_mutex_lock(&lock); ready = 1; pthread_cond_broadcast(&posted); pthread_mutex_unlock(&lock); }
void fetch(void) { pthread_mutex_lock(&lock); await(); pthread_mutex_unlock(&lock); }
void fetch_if_ready(void) { pthread_mutex_lock(&lock); if (ready) await(); pthread_mutex_unlock(&lock); }
void enter(void) { sem_wait(&room); sem_post(&room); }
