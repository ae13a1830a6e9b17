typedef struct { long words[5]; } pthread_mutex_t;
void *malloc(unsigned long), *calloc(unsigned long, unsigned long);
void reach_error(void) {}
void assume_abort_if_not(int);
static pthread_mutex_t zeroed;
static int *kept, count;

void arbitrary(void) {
    int unset;
    __VERIFIER_assume(unset != 2);
    if (unset != unset || unset == 2) reach_error();
    if (unset == 1) reach_error(); //! assertion: `reach_error`
}
void allocates(void) {
    kept = malloc(sizeof *kept);
    assume_abort_if_not(kept);
    if (*kept != *kept) reach_error();
    if (*kept == 1) __VERIFIER_error(); //! assertion
}
void zeroes_unlock(void) {
    static pthread_mutex_t *heap;
    heap = calloc(2, sizeof *heap);
    pthread_mutex_lock(&zeroed);
    pthread_mutex_lock(heap + 1);
    pthread_mutex_unlock(heap + 1);
    pthread_mutex_unlock(&zeroed);
}
static void __VERIFIER_atomic_add(void) { for (int i = 0; i < 3; i++) count++; }
static void *adds(void *unused) { __VERIFIER_atomic_add(); return 0; }
void sections(void) {
    unsigned long thread;
    pthread_create(&thread, 0, adds, 0);
    __VERIFIER_atomic_begin();
    __VERIFIER_atomic_add();
    if (count % 3) reach_error();
    __VERIFIER_atomic_end();
}
void blocks(void) {
    pthread_mutex_lock(&zeroed);
    __VERIFIER_atomic_begin();
    pthread_mutex_lock(&zeroed); //! unsupported: inside an atomic section
    __VERIFIER_atomic_end();
}
