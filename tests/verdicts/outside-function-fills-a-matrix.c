// assume: Calls are never concurrent.
// violated: `whole` shall return 0.
// violated: `counted` shall return 0.
// holds: `one_row` shall return 0.
void fill(unsigned char *bytes, int count);

int whole(_Bool more)
{
    unsigned char matrix[2][2] = {0};
    fill(&matrix[0][0], 3 + more);
    return matrix[1][0];
}

int counted(void)
{
    unsigned char matrix[2][2] = {0};
    fill(matrix[0], sizeof matrix);
    return matrix[1][1];
}

int one_row(void)
{
    unsigned char matrix[2][2] = {0};
    fill(&matrix[0][0], sizeof matrix[0]);
    return matrix[1][0];
}
