#include <alloca.h>
#include <assert.h>
#include <string.h>

static int *scratch(int count) {
    int *cells = alloca(count * sizeof *cells);
    cells[0] = 1;
    return cells;
}
static int sum(const int *row, int count) {
    int total = 0;
    for (int i = 0; i < count; i++)
        total += row[i];
    return total;
}

void block_has_its_size(void) {
    int count = 3, *cells = alloca(count * sizeof(int));
    cells[2] = 1;
    cells[count] = 1; //! memory
}
void block_outlives_its_braces(void) {
    char *text;
    { text = alloca(2); }
    text[1] = 7;
    assert(text[1] != 7); //! assertion
}
void block_ends_with_its_call(void) {
    for (int i = 0; i < 2; i++)
        scratch(2);
    *scratch(2) = 2; //! memory
}
void block_in_a_loop(void) {
    for (int i = 0; i < 2; i++)
        *(char *)alloca(1) = 0; //! unsupported: `alloca` in a loop
}
void matrix_has_rows(void) {
    int rows = 2, columns = 3, cells[rows][columns], cube[2][rows][columns];
    memset(cells, 0, sizeof cells);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            cube[1][i][j] = cells[i][j] += 10 * i + j;
    assert(sum(cells[1], columns) == 33 && cube[1][1][2] == 12 && &cells[0][columns] == &cells[1][0]);
    cells[0][columns] = 1; //! memory
}
void matrix_of_negative_lengths(void) {
    int length = -2;
    char cells[length][length]; //! memory: negative
}
void pointer_to_a_row(void) {
    int length = 2, cells[length][length];
    **(cells + 1) = 0; //! unsupported: variable-length
}
int literal_ends_with_its_arm(void) {
    int *cell = 0;
    if (!cell)
        cell = &(int){1};
    return *cell; //! memory
}
void string_is_copied_over_itself(void) {
    char text[4] = "abc";
    strcpy(text, text + 1); //! memory: overlap
}
int comparison_runs_over(void) {
    char less[1] = "a", more[2] = "b";
    return memcmp(less, more, 2); //! memory
}
