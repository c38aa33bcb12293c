// clang-format off
//go:build llama

// clang-format on

// Many vocabularies split words with std::regex, which in libstdc++ recurses for each character of
// a match. A long word would overflow the thread's stack, and end the process. The call stays on
// its thread, so that the thread's CPU time includes it.

#include "stack.h"

#ifdef __GLIBC__
#include <sys/mman.h>
#include <ucontext.h>

enum {
    short_text = 1 << 10,     // any thread has room for this
    stack_per_byte = 2 << 10, // only the part that is used takes memory
};

static _Thread_local struct call {
    const struct llama_vocab *vocab;
    const char *text;
    int32_t length;
    llama_token *tokens;
    int32_t capacity;
    bool add_markers, special;
    int32_t result;
} call;

static void make_call(void) {
    call.result = llama_tokenize(call.vocab, call.text, call.length, call.tokens, call.capacity,
                                 call.add_markers, call.special);
}

static void make_call_on(void *stack, size_t size) {
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack.ss_sp = stack;
    callee.uc_stack.ss_size = size;
    callee.uc_link = &caller;
    makecontext(&callee, make_call, 0);
    swapcontext(&caller, &callee);
}
#endif

int32_t tokenize_on_large_stack(const struct llama_vocab *vocab, const char *text, int32_t length,
                                llama_token *tokens, int32_t capacity, bool add_markers,
                                bool special) {
#ifdef __GLIBC__
    if (length > short_text) {
        size_t size = (size_t)length * stack_per_byte;
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
        void *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
        if (stack != MAP_FAILED) {
            call = (struct call){vocab, text, length, tokens, capacity, add_markers, special, 0};
            make_call_on(stack, size);
            munmap(stack, size);
            return call.result;
        }
    }
#endif
    return llama_tokenize(vocab, text, length, tokens, capacity, add_markers, special);
}
