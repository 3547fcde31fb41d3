/* Each kind of control flow in C, for comparing counts with gcov's. */
#include <stdio.h>
#include <stdlib.h>

static int never_called(int value) {
    if (value > 3)
        return value * 2;
    return 0;
}

static int classify(int value) {
    if (value % 15 == 0)
        return 3;
    else if (value % 5 == 0)
        return 2;
    else if (value % 3 == 0)
        return 1;
    return 0;
}

static int conditions(int a, int b) {
    int result = 0;
    if (a > 10 && b < 4)
        result++;
    if (a == 7 || b == 2 || (a & b) == 5)
        result += 2;
    if (a > 1000)
        result = never_called(a);
    result += a % 4 == 0 ? classify(b) : classify(a);
    return result;
}

static int loops(int count) {
    int total = 0;
    for (int i = 0; i < count; i++) {
        if (i % 7 == 3)
            continue;
        for (int j = 0; j < i; j++) {
            if (j > 5)
                break;
            total += j;
        }
    }
    for (int i = 0; i < count; i++) total ^= i;
    while (total > 100)
        total /= 3;
    do {
        total += 11;
    } while (total % 4 != 0);
    return total;
}

static int table_switch(int value) {
    int result = 0;
    switch (value % 9) {
    case 0: result = 5; break;
    case 1: result = 8; break;
    case 2: result = 13; /* falls through */
    case 3: result += 21; break;
    case 4: result = 34; break;
    case 5: result = 55; break;
    case 6: result = 89; break;
    default: result = -1;
    }
    return result;
}

static int with_goto(int value) {
    int steps = 0;
again:
    steps++;
    value = value % 2 ? 3 * value + 1 : value / 2;
    if (value > 1)
        goto again;
    return steps;
}

static int fibonacci(int n) {
    if (n < 2)
        return n;
    return fibonacci(n - 1) + fibonacci(n - 2);
}

static int compare(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static void finish(int total) {
    printf("%d\n", total);
    if (total != 0)
        exit(0);
    puts("never");
}

int main(void) {
    int values[40];
    int total = 0;
    for (int i = 0; i < 40; i++) {
        values[i] = with_goto(i + 2);
        total += conditions(i, i % 6) + loops(i % 13) + table_switch(i);
    }
    qsort(values, 40, sizeof values[0], compare);
    total += fibonacci(9);
    finish(total);
    return 1;
}
