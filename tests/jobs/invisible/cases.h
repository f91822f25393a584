/* A program of named cases. Each prints what it sees, which must not depend on being traced. */
#ifndef CASES_H
#define CASES_H

#include <stdio.h>
#include <string.h>

struct test_case {
    const char *name;
    void (*run)(char **arguments);
};

#define CASE(name)                                                                                 \
    static void case_##name(char **arguments);                                                     \
    static const struct test_case entry_##name                                                     \
        __attribute__((used, section("cases"), aligned(16))) = {#name, case_##name};               \
    static void case_##name(char **arguments)

extern const struct test_case __start_cases[], __stop_cases[];

int main(int count, char **words)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    for (const struct test_case *each = __start_cases; count > 1 && each < __stop_cases; each++) {
        if (!strcmp(each->name, words[1])) {
            each->run(words + 2);
            return 0;
        }
    }
    fputs("no such case\n", stderr);
    return 2;
}

#endif
