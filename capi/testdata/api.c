// Uses and misuses each function. Given a manifest, it then samples rows from standard input.
#include <math.h>
#include <pthread.h>

#include "check.h"

enum { WIDTH = 2000 };
static const float row[4] = {1, 3, 2, 0};
static const char *const penalised =
    "stages: [{native: penalties, params: {presence: 9}}, {native: greedy}]";

static void test_state(void) {
    wasmsample_chain chain = chain_of(penalised, (wasmsample_options){0});
    CHECK(wasmsample_chain_seed(chain) == 7 && !wasmsample_last_error());
    CHECK(wasmsample_chain_prime(chain, (int32_t[]){1}, 1) == 0);
    wasmsample_chain pair[2] = {chain, wasmsample_chain_clone(chain)};
    CHECK(wasmsample_chain_accept(chain, 2) == 0);
    int32_t tokens[2];
    CHECK(wasmsample_batch_sample(pair, 2, row, NULL, 4, 0, tokens) == 0);
    CHECK(tokens[0] == 0 && tokens[1] == 2);
    CHECK(wasmsample_batch_accept(pair, 2, tokens) == 0);
    CHECK(wasmsample_chain_sample(chain, row, 4) == 3 &&
          wasmsample_chain_sample(pair[1], row, 4) == 0);
    CHECK(wasmsample_chain_reset(chain) == 0 && wasmsample_chain_sample(chain, row, 4) == 1);

    FAILS(wasmsample_batch_sample(pair, 2, (float[]){NAN, 0, 0, 1}, NULL, 2, 2, tokens) == -1,
          "row 0: the logit of token 0 is NaN");
    CHECK(tokens[0] == -1 && tokens[1] == 0);
    FAILS(wasmsample_batch_sample(pair, 1, row, tokens, 2, 2, tokens) == -1, "vocab_size");
    FAILS(wasmsample_batch_sample(pair, 2, row, NULL, 4, (size_t)-4, tokens) == -1, "too large");
    FAILS(wasmsample_batch_accept((wasmsample_chain[]){chain, chain}, 2, tokens) == -1, "twice");
    FAILS(wasmsample_chain_sample(chain, NULL, 4) == -1, "logits is NULL");
    FAILS(wasmsample_chain_prime(chain, tokens, (size_t)-1) == -1, "too many");
    FAILS(wasmsample_chain_new(chain, NULL) == 0, "not the handle of an open manifest");
    wasmsample_manifest_free(chain);
    CHECK(wasmsample_chain_reset(chain) == 0);
    wasmsample_chain_free(chain);
    wasmsample_chain_free(chain);
    FAILS(wasmsample_chain_reset(chain) == -1, "not the handle of an open chain");
}

static void test_apply(void) {
    wasmsample_options sized = {.vocab_size = 4};
    wasmsample_chain chain = chain_of(
        "stages: [{native: top_k, params: {k: 2}}, {native: temperature, params: {t: 0.5}}]",
        sized);
    float logits[4] = {1, 3, 2, 0};
    int32_t token = 9;
    CHECK(wasmsample_chain_apply(chain, logits, 4, &token) == 0 && token == -1);
    CHECK(logits[0] == -INFINITY && logits[1] == 6 && logits[2] == 4 && logits[3] == -INFINITY);
    FAILS(wasmsample_chain_apply(chain, logits, 3, NULL) == -1, "the row has 3 logits");
    FAILS(wasmsample_chain_sample(chain, row, 4) == -1, "selects no token");
    CHECK(wasmsample_chain_shortlist(chain) == 2);

    chain = chain_of(penalised, sized);
    CHECK(wasmsample_batch_sample(&chain, 1, row, (int32_t[]){0, 3}, 2, 2, &token) == 0 &&
          token == 3);
    CHECK(wasmsample_batch_sample(&chain, 1, row, (int32_t[]){2}, 1, 1, &token) == 0 && token == 2);
    FAILS(wasmsample_batch_sample(&chain, 1, row, (int32_t[]){4}, 1, 1, &token) == -1, "outside");
}

static int32_t tokenize(void *context, const char *text, size_t length, int special,
                        int32_t *tokens, size_t capacity) {
    (void)text;
    (void)special;
    (void)capacity;
    tokens[0] = (int32_t)(intptr_t)context;
    return length > 0;
}

static void test_options(void) {
    wasmsample_options own = {.vocab_size = 4,
                              .pieces = "abcc.",
                              .piece_ends = (uint32_t[]){1, 2, 4, 5},
                              .flags = (uint8_t[]){0, 0, 0, WASMSAMPLE_ENDS_GENERATION}};
    CHECK(wasmsample_chain_sample(
              chain_of("stages: [{native: grammar, params: {regex: c+}}, {native: greedy}]", own),
              row, 4) == 2);
    const char *biased =
        "stages: [{native: logit_bias, params: {text: {x: 50}}}, {native: greedy}]";
    FAILS(!chain_of(biased, own), "no function to tokenize");
    own.tokenize = tokenize;
    own.tokenize_context = (void *)3;
    CHECK(wasmsample_chain_sample(chain_of(biased, own), row, 4) == 3);
    own.tokenize_context = (void *)4;
    FAILS(!chain_of(biased, own), "outside the vocabulary");
    own.piece_ends = (uint32_t[]){2, 1, 4, 5};
    FAILS(!chain_of(biased, own), "piece_ends");

    FAILS(!chain_of("stages: [{wasm: xtc, params: {probability: 1}}]",
                    (wasmsample_options){.ceilings = "timeout=1s memory=64KiB"}),
          "memory");
    FAILS(!chain_of(penalised, (wasmsample_options){.ceilings = "memroy=1"}), "ceilings: ");
    FAILS(!chain_of(penalised, (wasmsample_options){.trusted_keys = ""}), "has no key");
    FAILS(!chain_of("stages: [{native: gredy}]", (wasmsample_options){0}), "m.yaml:1");
    FAILS(!wasmsample_manifest_open("absent.yaml", NULL), "absent.yaml");
    FAILS(!wasmsample_manifest_open(NULL, NULL), "NULL");
    FAILS(!wasmsample_manifest_open("m", &(wasmsample_options){0}), "struct_size");
}

static void *sample_shared_chain(void *chain) {
    for (int i = 0; i < 2000; i++) {
        CHECK(wasmsample_chain_sample(*(wasmsample_chain *)chain, row, 4) >= 0 &&
              !wasmsample_last_error());
    }
    return NULL;
}

static void test_threads(void) {
    wasmsample_chain chain =
        chain_of("stages: [{wasm: min_p}, {native: dist}]", (wasmsample_options){0});
    pthread_t others[3];
    FAILS(wasmsample_chain_accept(chain, -1) == -1, "outside");
    for (int i = 0; i < 3; i++) {
        CHECK(pthread_create(&others[i], NULL, sample_shared_chain, &chain) == 0);
    }
    for (int i = 0; i < 3; i++) {
        CHECK(pthread_join(others[i], NULL) == 0);
    }
    CHECK(error_has("outside"));
}

int main(int argc, char **argv) {
    if (argc < 2) {
        test_state();
        test_apply();
        test_options();
        test_threads();
        return puts("ok") < 0;
    }
    wasmsample_chain chain =
        wasmsample_chain_new(wasmsample_manifest_open(argv[1], NULL), &(int64_t){7});
    float logits[WIDTH];
    while (fread(logits, sizeof logits, 1, stdin) == 1) {
        int32_t token = wasmsample_chain_sample(chain, logits, WIDTH);
        CHECK(wasmsample_chain_accept(chain, token) == 0);
        printf("%d\n", token);
    }
    return 0;
}
