// Five exceptions, each thrown through three frames and a destructor.
static volatile int cleaned, caught;

struct Guard {
    ~Guard() { cleaned = cleaned + 1; }
};

void thrower(int round) {
    if (round >= 0) throw round;
}

void guarded(int round) {
    Guard guard;
    thrower(round);
}

void outer(int round) {
    guarded(round);
}

void recover() {
    caught = caught + 1;
}

int main() {
    for (int round = 0; round < 5; round++) {
        try {
            outer(round);
        } catch (int) {
            recover();
        }
    }
    return !(cleaned == 5 && caught == 5);
}
