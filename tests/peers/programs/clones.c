/* At -O3 GCC clones `scale` for a constant, and splits `split` after its first test. */
#include <stdio.h>

volatile int sum;

__attribute__((noinline)) int scale(int count, int factor) {
    int total = 0;
    for (int i = 0; i < count; i++)
        total += sum * factor + factor / (sum + 1);
    return total;
}

int (*volatile pointer)(int, int) = scale;

int split(int count) {
    if (count < 8)
        return 0;
    for (int i = 0; i < count; i++) {
        sum += i;
        printf("%d", sum);
        printf("%d", sum + 1);
        printf("%d", sum + 2);
        printf("%d", sum + 3);
    }
    return sum;
}

int main(void) {
    for (int i = 0; i < 10; i++) {
        sum += scale(i, 5) & 1;
        sum += split(i) & 1;
    }
    pointer(2, 3);
    return 0;
}
