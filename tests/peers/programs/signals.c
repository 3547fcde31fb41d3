/* Ten signals, each delivered as a system call returns. */
#include <signal.h>

static volatile sig_atomic_t handled;

void count(void) {
    handled++;
}

void on_signal(int number) {
    if (number == SIGUSR1) count();
}

void interrupted(void) {
    raise(SIGUSR1);
}

int main(void) {
    signal(SIGUSR1, on_signal);
    for (int round = 0; round < 10; round++) interrupted();
    return handled != 10;
}
