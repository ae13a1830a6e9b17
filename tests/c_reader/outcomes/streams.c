#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void show(const int *value), emit(const char *bytes, int length);

static void say(const char *format, ...) {
    va_list list;
    va_start(list, format);
    vfprintf(stderr, format, list); //! memory
    va_end(list);
}
static char *freed(void) {
    char *text = calloc(1, 4);
    if (!text)
        exit(1);
    free(text);
    return text;
}

void closed_twice(void) {
    FILE *file = fopen("log", "w");
    if (!file)
        return;
    fputs("text", file);
    fclose(file);
    fclose(file); //! memory: has been closed
}
void never_opened(void) {
    fflush(NULL);
    fputc('x', NULL); //! memory: is null
}
void precision_limits_the_read(void) {
    char letters[2] = {'a', 'b'}, *text = letters;
    printf("%.2s %.*s %.0s", text, 1, text, freed());
    printf("%*.*s", 1, 3, text); //! memory
}
void list_holds_a_dangling_string(void) {
    say("%d %s", 1, freed());
}
void constant_pointer_dangles(void) {
    int cells[2] = {0}, *end = cells + 2;
    show(end);
    emit(freed(), 0);
    emit(freed(), 1); //! memory: dangles
}
void last_words_dangle(void) {
    errx(1, "%s", freed()); //! memory
}
void null_is_printed(void) {
    perror(NULL);
    puts(NULL); //! memory: is null
}
void printed_into_itself(void) {
    char text[4] = "a";
    snprintf(text, sizeof text, "%s!", text); //! memory: into itself
}
void count_is_stored(int count) {
    printf("%n", &count); //! unsupported: `%n`
}
