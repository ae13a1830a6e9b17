#include <assert.h>
#include <stdlib.h>

struct node { struct node *next; int value; };
static struct node *head;

static struct node *make(int value) {
    struct node *node = malloc(sizeof *node);
    if (!node) return NULL;
    *node = (struct node){ head, value };
    return node;
}
void keeps(void) { struct node *node = make(1); if (node) head = node; }
void frees(void) { struct node *node = make(1); assert(!node || node->value == 1); free(node); }
void drops(void) { //! leak
    if (make(1) == NULL) return;
}
void overwrites(void) { //! leak
    head = make(1);
    head = NULL;
}
void unchecked(void) {
    head = malloc(sizeof(struct node));
    head->value = 1; //! memory: `head->value`
}
int fresh(void) {
    int *cell = malloc(4);
    return cell ? *cell : 0; //! uninitialized
}
void zeroed(int i) {
    int *cells = calloc(3, sizeof(int));
    if (cells) assert(cells[i] == 0); //! memory
    free(cells);
}
void counted(unsigned char n) {
    long *cells = malloc((n % 4 + 1) * sizeof *cells);
    if (cells) cells[n % 4] = 1;
    free(cells);
}
void after_free(void) {
    struct node *node = make(1);
    free(node);
    if (node) node->value = 2; //! memory
}
void twice(void) {
    struct node *node = make(1);
    free(node);
    free(node); //! memory
}
void untyped(void) {
    void *block = malloc(10);
    if (block) *(int *)block = 1, *(void **)block = 0; //! unsupported: another type
    free(block);
}
struct vector { void *storage; size_t size, count; };
static void *push(struct vector *vector, size_t size, const void *element) {
    void *larger = realloc(vector->storage, size * (vector->count + 1));
    return larger ? __builtin_memcpy((char *)(vector->storage = larger) + size * vector->count++, element, size) : 0;
}
void generic(void) {
    struct vector vector = { 0 };
    struct node first = { 0 }, second = { .next = &first };
    if (push(&vector, sizeof first, &first) && push(&vector, sizeof second, &second))
        first = *((struct node *)vector.storage)[1].next->next; //! memory
    free(vector.storage);
}
void header(unsigned char n) {
    struct vector *head = malloc(sizeof *head + n % 4 + 1);
    if (head) ((char *)(head + 1))[0] = 1;
    if (head) ((char *)(head + 1))[3] = 1; //! memory
    free(head);
}
