#include <llama.h>

// tokenize_on_large_stack is llama_tokenize, on a stack that has room for a text of one word.
int32_t tokenize_on_large_stack(const struct llama_vocab *vocab, const char *text, int32_t length,
                                llama_token *tokens, int32_t capacity, bool add_markers,
                                bool special);
