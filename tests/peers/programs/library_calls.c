/* Sorts, formats, parses and matches text with the C library, so that most calls go through the PLT.
 * The argument is the number of rounds. */
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS = 100, WORD_BYTES = 32 };

static int by_text(const void *first, const void *second) {
    return strcmp(first, second);
}

int main(int count, char **arguments) {
    static char words[WORDS][WORD_BYTES];
    regex_t pattern;
    double total = 0;
    if (regcomp(&pattern, "^[1-4][0-9]*\\.(25|5)", REG_EXTENDED | REG_NOSUB)) return 1;
    for (int rounds = count > 1 ? atoi(arguments[1]) : 1; rounds > 0; rounds--) {
        for (int index = 0; index < WORDS; index++) snprintf(words[index], WORD_BYTES, "%g", rand() % 9999 / 4.0);
        qsort(words, WORDS, WORD_BYTES, by_text);
        for (int index = 0; index < WORDS; index++)
            if (regexec(&pattern, words[index], 0, NULL, 0) == 0) total += strtod(words[index], NULL);
    }
    regfree(&pattern);
    return total == 0;
}
