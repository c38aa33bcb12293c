// libwasmsample runs a manifest's stages on logits. docs/c-library.md is the guide.
//
// Any thread may call it, but not the child of a fork, and it cannot be unloaded. It keeps no
// pointer that it is given, unless that is said here. A function that fails returns 0 in place of a
// handle, or else -1.
#ifndef LIBWASMSAMPLE_H
#define LIBWASMSAMPLE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct llama_sampler;
struct llama_vocab;

// Handles are numbers that are never used again, so a stale one is an error and no crash.
typedef uint64_t wasmsample_manifest; // serves any number of chains, on any threads
typedef uint64_t wasmsample_chain;    // one sequence; calls on it take turns

enum { WASMSAMPLE_ENDS_GENERATION = 1, WASMSAMPLE_BEGINS_SEQUENCE = 2, WASMSAMPLE_CONTROL = 4 };

// Splits UTF-8 text, adding no marker. If special is 1, special tokens' names are those tokens. It
// returns how many there are, of which it writes up to capacity, or -1. It may be called on several
// threads at once, but only during a call into the library.
typedef int32_t (*wasmsample_tokenizer)(void *context, const char *text, size_t length, int special,
                                        int32_t *tokens, size_t capacity);

// Start from {.struct_size = sizeof(wasmsample_options)}. Every other field may stay 0. A later
// release may add fields at the end, and will still take this size.
typedef struct {
    size_t struct_size;
    const char *text;         // the manifest itself; the path then only names it and its folder
    const char *ceilings;     // on plugins' limits, as in "memory=32MiB timeout=50ms"
    const char *trusted_keys; // minisign public keys, a line each; plugins must then be signed
    int32_t context_size;     // the most tokens in a sequence

    // Stages that read text need a vocabulary. Give llama.cpp's, which must outlive the chains...
    const struct llama_vocab *llama_vocab;
    // ...or your own, which is copied. The size alone has rows and tokens checked.
    int32_t vocab_size;
    const char *pieces;            // every token's bytes, end to end
    const uint32_t *piece_ends;    // where each one ends
    const uint8_t *flags;          // of each, from the enum above
    wasmsample_tokenizer tokenize; // kept with its context, until the chains are freed
    void *tokenize_context;
} wasmsample_options;

// Returns why this thread's last call failed, or NULL if it did not. The text is good until the
// thread's next call. Freeing does not count as one.
const char *wasmsample_last_error(void);

// Validates a manifest and compiles its plugins. The options may be NULL.
wasmsample_manifest wasmsample_manifest_open(const char *path, const wasmsample_options *options);
// Returns 1 if its stages end by selecting a token, and 0 if they only change the logits, or if it
// fails.
int wasmsample_manifest_selects(wasmsample_manifest manifest);
// Its chains go on working.
void wasmsample_manifest_free(wasmsample_manifest manifest);

// With a seed of NULL it takes the manifest's. A seed of -1, or none at all, is a random one.
wasmsample_chain wasmsample_chain_new(wasmsample_manifest manifest, const int64_t *seed);
// Returns the seed in use, which repeats this chain.
int64_t wasmsample_chain_seed(wasmsample_chain chain);
// Tells the stages of a prompt.
int wasmsample_chain_prime(wasmsample_chain chain, const int32_t *tokens, size_t count);
// Returns the next token, without accepting it. A chain whose stage has failed repeats that error.
int32_t wasmsample_chain_sample(wasmsample_chain chain, const float *logits, size_t count);
// Changes the logits in place, with -inf for each token that is cut. If selected is not NULL, it
// gets the chain's pick, or -1. This takes the place of a call to sample.
int wasmsample_chain_apply(wasmsample_chain chain, float *logits, size_t count, int32_t *selected);
// Tells the stages that a generated token joined the sequence.
int wasmsample_chain_accept(wasmsample_chain chain, int32_t token);
// Goes back to before the prompt, with the same seed.
int wasmsample_chain_reset(wasmsample_chain chain);
// Returns an independent chain that continues as this one would.
wasmsample_chain wasmsample_chain_clone(wasmsample_chain chain);
// Returns how many of a row's best logits decide the pick, or 0 if any logit may.
int32_t wasmsample_chain_shortlist(wasmsample_chain chain);
void wasmsample_chain_free(wasmsample_chain chain);

// Samples row i with chain i, on several cores. Rows have width logits, and start stride floats
// apart. With ids, which are laid out alike, a row has only those tokens' logits, and the others
// are banned; that needs the vocabulary's size. A row that fails gets the token -1, and the others
// are still done.
int wasmsample_batch_sample(const wasmsample_chain *chains, size_t count, const float *logits,
                            const int32_t *ids, size_t width, size_t stride, int32_t *tokens);
int wasmsample_batch_accept(const wasmsample_chain *chains, size_t count, const int32_t *tokens);

// Wraps a chain for llama_sampler_chain_add, or returns NULL. Freeing the sampler frees the chain.
// Its manifest needs a vocabulary: llama.cpp's samplers cannot return an error, so after one this
// selects the end of generation until it is reset.
struct llama_sampler *wasmsample_llama_sampler(wasmsample_chain chain);
// Returns the chain of such a sampler or of its clone, which keeps it. Prime it after a reset.
wasmsample_chain wasmsample_llama_sampler_chain(struct llama_sampler *sampler);
// Fails with the error that stopped such a sampler, if one has, on whichever thread that was.
int wasmsample_llama_sampler_check(struct llama_sampler *sampler);

#ifdef __cplusplus
}
#endif

#endif
