// clang-format off
//go:build llama
// clang-format on

// llama.cpp's table of functions for a sampler, whose context is the handle of a chain.
#include <stdlib.h>

#include "_cgo_export.h"

static wasmsample_chain chain_of(const struct llama_sampler *sampler) {
    return (wasmsample_chain)(uintptr_t)sampler->ctx;
}

static const char *sampler_name(const struct llama_sampler *sampler) {
    (void)sampler;
    return "wasmsample";
}

static void sampler_accept(struct llama_sampler *sampler, llama_token token) {
    wasmsampleLlamaAccept(chain_of(sampler), token);
}

static void sampler_apply(struct llama_sampler *sampler, llama_token_data_array *candidates) {
    wasmsampleLlamaApply(chain_of(sampler), candidates);
}

static void sampler_reset(struct llama_sampler *sampler) {
    wasmsampleLlamaReset(chain_of(sampler));
}

static struct llama_sampler *sampler_clone(const struct llama_sampler *sampler) {
    return wrap_chain(wasmsampleLlamaClone(chain_of(sampler)));
}

static void sampler_free(struct llama_sampler *sampler) {
    wasmsample_chain_free(chain_of(sampler));
}

struct llama_sampler *wrap_chain(wasmsample_chain chain) {
    static struct llama_sampler_i table = {
        .name = sampler_name,
        .accept = sampler_accept,
        .apply = sampler_apply,
        .reset = sampler_reset,
        .clone = sampler_clone,
        .free = sampler_free,
    };
    return llama_sampler_init(&table, (void *)(uintptr_t)chain);
}

wasmsample_chain unwrap_chain(const struct llama_sampler *sampler) {
    return sampler && sampler->iface->name == sampler_name ? chain_of(sampler) : 0;
}
