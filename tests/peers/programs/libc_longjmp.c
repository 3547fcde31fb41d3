/* Twenty times, the C library's longjmp leaves `fail` and `outer`. */
#include <setjmp.h>

static jmp_buf handler;
static volatile int failing = 1, recovered;

void fail(void) {
    if (failing) longjmp(handler, 1);
}

void outer(void) {
    fail();
}

void recover(void) {
    recovered++;
}

void attempt(void) {
    if (setjmp(handler))
        recover();
    else
        outer();
}

int main(void) {
    for (int round = 0; round < 20; round++) attempt();
    return recovered != 20;
}
