// Continues a prompt with llama.cpp, sampling by a manifest. It writes what `wasmsample run --raw`
// does. docs/c-library.md says how to build it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <libwasmsample.h>
#include <llama.h>

enum { CONTEXT_SIZE = 512 };

// Exits with the library's last error, or else with the given message.
static void require(bool ok, const char *message) {
    if (!ok) {
        fprintf(stderr, "%s\n", wasmsample_last_error() ? wasmsample_last_error() : message);
        exit(1);
    }
}

static void log_errors(enum ggml_log_level level, const char *text, void *context) {
    (void)context;
    if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr);
}

static void decode(struct llama_context *context, struct llama_batch_ext *batch,
                   const llama_token *tokens, int count) {
    llama_pos position = llama_memory_seq_pos_max(llama_get_memory(context), 0) + 1;
    llama_batch_ext_clear(batch);
    for (int i = 0; i < count; i++, position++) {
        int32_t index = llama_batch_ext_add_token(batch, 0, tokens[i]);
        llama_batch_ext_set_pos(batch, index, &position);
        llama_batch_ext_set_output_logits(batch, index, i == count - 1);
    }
    require(llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch) == 0, "cannot decode");
}

int main(int argc, char **argv) {
    require(argc == 6, "usage: generate MODEL MANIFEST PROMPT SEED TOKENS");
    const char *text = argv[3];
    int64_t seed = strtoll(argv[4], NULL, 10);

    llama_log_set(log_errors, NULL);
    llama_backend_init();
    struct llama_model *model = llama_model_load_from_file(argv[1], llama_model_default_params());
    require(model, "cannot load the model");
    const struct llama_vocab *vocab = llama_model_get_vocab(model);
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = CONTEXT_SIZE;
    params.n_threads = 2;
    params.n_threads_batch = 2;
    struct llama_context *context = llama_init_from_model(model, params);
    llama_token prompt[CONTEXT_SIZE];
    int length = llama_tokenize(vocab, text, (int)strlen(text), prompt, CONTEXT_SIZE, true, true);
    require(context && length > 0, "the prompt is empty or too long");

    // These lines are all that a program adds.
    wasmsample_options options = {.struct_size = sizeof options, .llama_vocab = vocab};
    wasmsample_manifest manifest = wasmsample_manifest_open(argv[2], &options);
    require(manifest && wasmsample_manifest_selects(manifest), "the manifest selects no token");
    wasmsample_chain chain = wasmsample_chain_new(manifest, &seed);
    require(chain, "cannot make a chain");
    require(wasmsample_chain_prime(chain, prompt, length) == 0, "cannot give the chain the prompt");
    struct llama_sampler *chain_sampler = wasmsample_llama_sampler(chain);
    require(chain_sampler, "cannot make a sampler");
    struct llama_sampler *samplers = llama_sampler_chain_init(llama_sampler_chain_default_params());
    llama_sampler_chain_add(samplers, chain_sampler);

    struct llama_batch_ext *batch = llama_batch_ext_init(context);
    long max_tokens = strtol(argv[5], NULL, 10);
    decode(context, batch, prompt, length);
    for (long count = 1; count <= max_tokens; count++) {
        llama_token token = llama_sampler_sample(samplers, context, -1);
        require(wasmsample_llama_sampler_check(chain_sampler) == 0, "a stage failed");
        if (llama_vocab_is_eog(vocab, token)) {
            break;
        }
        char piece[256];
        int size = llama_token_to_piece(vocab, token, piece, sizeof piece, 0, false);
        printf("%.*s", size > 0 ? size : 0, piece);
        if (count < max_tokens) {
            decode(context, batch, &token, 1);
        }
    }
    putchar('\n');

    llama_batch_ext_free(batch);
    llama_sampler_free(samplers);
    wasmsample_manifest_free(manifest);
    llama_free(context);
    llama_model_free(model);
    return 0;
}
