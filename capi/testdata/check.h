#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <libwasmsample.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define FAILS(condition, want) (CHECK(condition), CHECK(error_has(want)))

static void check(int ok, const char *text, int line) {
    if (!ok) {
        const char *error = wasmsample_last_error();
        printf("line %d: %s; the last error is %s\n", line, text, error ? error : "none");
        exit(1);
    }
}

static int error_has(const char *want) {
    return wasmsample_last_error() && strstr(wasmsample_last_error(), want);
}

static wasmsample_chain chain_of(const char *text, wasmsample_options options) {
    options.struct_size = sizeof options;
    options.text = text;
    wasmsample_manifest manifest = wasmsample_manifest_open("m.yaml", &options);
    wasmsample_chain chain = manifest ? wasmsample_chain_new(manifest, &(int64_t){7}) : 0;
    wasmsample_manifest_free(manifest);
    return chain;
}
