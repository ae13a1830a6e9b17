/* The queue runs beside the chain, and asserts that it could do each visible step. */
#define N 13
byte cell[N], count;
int items = 1, weight = 1;

inline put(x) {
  d_step { cell[0] == 0; cell[0] = x + 1; assert(count < N); items = items + (x + 1) * weight; weight = 2 * weight; count++ }
}

active [N - 1] proctype pass() {
  do :: d_step { cell[_pid] != 0 && cell[_pid + 1] == 0; cell[_pid + 1] = cell[_pid]; cell[_pid] = 0 } od
}

active proctype ends() {
  do
  :: put(0)
  :: put(1)
  :: d_step {
       cell[N - 1] != 0; assert(count > 0 && items % 2 == cell[N - 1] - 1);
       cell[N - 1] = 0; items = items / 2; weight = weight / 2; count--
     }
  od
}
