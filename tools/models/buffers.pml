#define N 6
#define step idle = 0
chan requests = [4] of { byte, byte };
chan replies[N] = [1] of { byte };
byte total;
hidden byte idle;

active [N] proctype client() {
  do
  :: if
     :: step; requests!_pid, 1
     :: step; requests!_pid, 2
     fi;
     replies[_pid]?_
  od
}

active proctype server() {
  byte i, amount;
  do
  :: d_step { requests?i, amount; total = (total + amount) % 3; amount = 0 };
     d_step { replies[i]!total; i = 0 }
  od
}
