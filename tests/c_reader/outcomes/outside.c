#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct link { struct link *next; };
int sense(void);
void sample(int *into), fill(char *buffer, int length), show(const int *value), log_text(const char *text);
void visit(void (*callback)(void)), relink(struct link *link), panic(void) __attribute__((noreturn));
int *lookup(void);
static int samples[2], zero;

void any_result(void) {
    assert(sense() == 0); //! assertion
}
void one_element(void) {
    sample(&samples[0]);
    assert(samples[1] == 0);
    assert(samples[0] == 0); //! assertion
}
void whole_array(void) {
    char buffer[3];
    fill(buffer, 3);
    assert(buffer[2] == 0); //! assertion
}
void read_only(void) {
    show(&zero);
    log_text("text");
    sample(NULL);
    assert(zero == 0);
}
void arguments_run(void) {
    printf("%d\n", 1 / zero); //! division-by-zero
}
void quiet(void) {
    fprintf(stderr, "%s %p\n", "text", (void *)&zero);
    srand(time(NULL));
    usleep(1);
    time_t now;
    assert(time(&now) >= 0);
    assert(rand() >= 0 && clock() >= 0 && now >= 0 && zero == 0);
}
void never_returns(void) {
    panic();
    assert(0);
}
void callback(void) {
    visit(quiet); //! unsupported: `visit`
}
void holds_pointers(void) {
    struct link link = { 0 };
    relink(&link); //! unsupported: `relink`
}
void unknown_extent(int a) {
    sample(a ? &zero : samples); //! unsupported: `sample`
}
int foreign(void) {
    int *found = lookup();
    return found ? *found : 0; //! unsupported: outside the program
}
struct hooks { void (*run)(void); };
void install(const struct hooks *hooks), err(int code);
void table_of_callbacks(void) {
    install(&(struct hooks){ quiet }); //! unsupported: `install`
}
void own_function_with_a_library_name(void) {
    err(1);
    assert(0); //! assertion
}
long system_call(void) {
    write(1, "a", 1);
    long written = write(1, "b", 1);
    assert(-1 <= written && written <= 1);
    return getchar(); //! unsupported: `getchar`
}
struct port { volatile unsigned status, data[2]; };
void registers(int i) {
    struct port *port = (struct port *)0x20;
    port->data[i] = 1; //! memory: index of `data`
    port->status = 0;
    assert(port->status == 0); //! assertion
}
void formats(int i) {
    char name[20];
    FILE *log = i ? stderr : stdout;
    sprintf(name, "job %d", i);
    assert(log && name[19] == 0);
    sprintf(name, "a longer job %d", i); //! unsupported: `sprintf`
}
void any_buffer_has_a_size(int which) {
    int one, two[2] = {0};
    char rows[2][2] = {0};
    write(1, rows, sizeof rows);
    if (which == 1) read(0, &one, 8); //! memory: too few bytes
    if (which == 2) write(1, two, 9); //! memory: index of `two`
    if (which == 3) write(1, "ab", 4); //! memory: more bytes
}
void input_leaves_the_rest(void) {
    char text[4] = "abc";
    read(0, text + 1, 1);
    assert(text[0] == 'a' && text[2] == 'c');
    assert(text[1] == 'b'); //! assertion
}
void input_fills_a_union(void) {
    union { int whole; char bytes[4]; } both = {0};
    read(0, both.bytes, 4);
    assert(both.whole == 0); //! assertion
}
void output_through_a_pointer(void) {
    ssize_t (*put)(int, const void *, size_t) = write;
    char letter = 'a';
    assert(put(1, &letter, 1) == 0); //! assertion
}
