// Loops, a jump table, recursion and calls into the C library, with counts that are easy to work out.
#include <stdio.h>
#include <stdlib.h>

static volatile long sink;

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

long fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

void rare(int i) { sink += i; }

void dispatch(int i) {
    switch (i % 7) {
    case 0: sink += 3; break;
    case 1: sink ^= 5; break;
    case 2: sink -= 7; break;
    case 3: sink *= 3; break;
    case 4: sink >>= 1; break;
    default: sink |= 1;
    }
}

int main(void) {
    int numbers[100];
    for (int i = 0; i < 1000; i++) {
        dispatch(i);
        if (i % 100 == 0) rare(i);
        numbers[i % 100] = i * 7919 % 101;
    }
    qsort(numbers, 100, sizeof *numbers, compare);
    printf("%ld %d %ld\n", fibonacci(15), numbers[50], sink);
}
