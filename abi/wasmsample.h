// wasmsample.h: version 1 of the sampler ABI, and the SDK for C. It needs clang and wasi-libc.
//
// A plugin is an apply function and one use of WS_SAMPLER or WS_STATEFUL_SAMPLER, which are under
// "Declaring a sampler" below. `wasmsample plugin build` compiles it.
#ifndef WASMSAMPLE_H
#define WASMSAMPLE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// ---- The ABI ----

typedef int32_t ws_token;

typedef struct {
    ws_token id;
    float logit; // -INFINITY bans the token
    float p;     // meaningful only after ws_softmax
} ws_record;

// The tokens that may still be chosen. They stay on the host until ws_records, ws_edit or
// ws_logits copies them in.
typedef struct {
    void *data;
    uint32_t size;    // entries in use
    int32_t selected; // the index of the chosen entry, or WS_NONE
    uint32_t flags;
    uint32_t omitted; // a tail of banned entries that the host left out
} ws_candidates;

// Statistics of the softmax. A candidate's probability is exp(logit - log_sum_exp), and entropy is
// in nats.
typedef struct {
    double log_sum_exp, entropy, sum_squares;
} ws_statistics;

enum { WS_NONE = -1, WS_ALIGNMENT = 16 };
enum { WS_SORTED = 1, WS_DENSE = 2 };                                    // ws_candidates.flags
enum { WS_ENDS_GENERATION = 1, WS_BEGINS_SEQUENCE = 2, WS_CONTROL = 4 }; // ws_token_flags

#define WS_IMPORT(name) __attribute__((import_module("wasmsample"), import_name(#name)))
#define WS_EXPORT(name) __attribute__((export_name(#name)))

// These operations run on the host at native speed, and may be called only within apply. Once the
// candidates have been copied in, each operation copies them out and in again. So cut first, and
// read the candidates last.
WS_IMPORT(max_logit) float ws_max_logit(void);
WS_IMPORT(logit) float ws_logit(ws_token id); // -INFINITY if it is banned or cut
WS_IMPORT(softmax) void ws_softmax(void);
WS_IMPORT(sort) void ws_sort(void);
WS_IMPORT(keep_above) void ws_keep_above(float logit); // keeps the best if none reaches the logit
WS_IMPORT(keep_top) void ws_keep_top(int32_t k);       // also sorts
WS_IMPORT(mask_below) void ws_mask_below(float logit); // leaves the order and ws_length as they are
WS_IMPORT(ban_below) void ws_ban_below(float logit);   // ws_mask_below, and then ws_sort
WS_IMPORT(bias) void ws_bias(ws_token id, float delta);
WS_IMPORT(mask) void ws_mask(const uint8_t *allowed); // token i is bit i % 8 of byte i / 8
WS_IMPORT(select) void ws_select(ws_token id);

// Draws from this stage's random stream, which the chain's seed determines. It may be called only
// within apply and accept.
WS_IMPORT(random_u32) uint32_t ws_random_u32(void);
// Takes back the last count tokens, and bans the first of them at its position. It may be called
// only within accept, for a generated token, with a count of at most the sampler's .rewind.
WS_IMPORT(rewind) void ws_rewind(int32_t count);

// These return WS_NONE if what is asked for does not exist, as when the host has no model. Those
// that fill a buffer return the full length, and write nothing if the buffer is too short.
WS_IMPORT(vocab_size) int32_t ws_vocab_size(void);
WS_IMPORT(context_size) int32_t ws_context_size(void);
WS_IMPORT(token_flags) int32_t ws_token_flags(ws_token id);
WS_IMPORT(token_piece) int32_t ws_token_piece(ws_token id, char *buffer, uint32_t capacity);
WS_IMPORT(tokenize)
int32_t ws_tokenize(const char *text, uint32_t length, bool special, ws_token *buffer,
                    uint32_t capacity);
// These read a parameter that WS_PARAM cannot, such as the item "list.0". An absent number is NaN.
WS_IMPORT(param_number) double ws_param_number(const char *name, uint32_t length);
WS_IMPORT(param_text)
int32_t ws_param_text(const char *name, uint32_t length, char *buffer, uint32_t capacity);

// The functions below wrap these.
WS_IMPORT(load) void ws_host_load(void *data, bool dense);
WS_IMPORT(stats) void ws_host_stats(ws_statistics *out);
WS_IMPORT(peek_top) uint32_t ws_host_peek_top(int32_t k, ws_record *out);
WS_IMPORT(gauge) void ws_host_gauge(const char *name, uint32_t length, double value);
WS_IMPORT(log) void ws_host_log(const char *text, uint32_t length);
WS_IMPORT(error) void ws_host_error(const char *text, uint32_t length);

// ---- Helpers ----

// Memory that grows. The zero value is empty.
typedef struct {
    void *bytes;
    size_t capacity;
} ws_buffer;

// Makes room for size bytes, keeping what is there. It traps if memory runs out.
static inline void *ws_reserve(ws_buffer *b, size_t size) {
    if (size > b->capacity || !b->bytes) {
        b->capacity = size >= 2 * b->capacity ? size + 1 : 2 * b->capacity;
        void *grown = realloc(b->bytes, b->capacity);
        if (!grown) __builtin_trap();
        b->bytes = grown;
    }
    return b->bytes;
}

// Counts the candidates as llama.cpp does, banned ones included.
static inline uint32_t ws_length(const ws_candidates *c) { return c->size + c->omitted; }

// Describes the softmax, at the cost of one pass over the candidates.
static inline ws_statistics ws_stats(void) {
    ws_statistics stats;
    ws_host_stats(&stats);
    return stats;
}

// Returns the k best unbanned candidates, sorted, and sets count to their number. It cuts nothing.
static inline const ws_record *ws_top(const ws_candidates *c, uint32_t k, uint32_t *count) {
    static ws_buffer top;
    if (k > c->size) k = c->size;
    ws_record *records = ws_reserve(&top, k * sizeof(ws_record));
    *count = ws_host_peek_top((int32_t)k, records);
    return records;
}

// Returns the candidates, of which there are c->size. Before any cut that is one for each token.
static inline const ws_record *ws_records(ws_candidates *c) {
    static ws_buffer records;
    if (!c->data || (c->flags & WS_DENSE)) {
        ws_host_load(ws_reserve(&records, c->size * sizeof(ws_record)), false);
    }
    return c->data;
}

// Like ws_records, but the logits and the order may be changed.
static inline ws_record *ws_edit(ws_candidates *c) {
    ws_records(c);
    c->flags &= ~(uint32_t)WS_SORTED;
    return c->data;
}

// Returns a logit for each token by its id, c->size in all, to read or change until the next
// operation. A token that was cut has -INFINITY.
static inline float *ws_logits(ws_candidates *c) {
    static ws_buffer logits;
    if (!(c->flags & WS_DENSE)) {
        ws_host_load(ws_reserve(&logits, (size_t)ws_vocab_size() * sizeof(float)), true);
    }
    return c->data;
}

// Cuts each record r for which the condition is false: WS_KEEP_IF(c, r, r.p >= 0.1).
#define WS_KEEP_IF(c, r, ...)                                                                      \
    do {                                                                                           \
        ws_record *ws_all = (ws_record *)ws_records(c);                                            \
        uint32_t ws_kept = 0;                                                                      \
        for (uint32_t ws_i = 0; ws_i < (c)->size; ws_i++) {                                        \
            const ws_record r = ws_all[ws_i];                                                      \
            if (__VA_ARGS__) ws_all[ws_kept++] = r;                                                \
        }                                                                                          \
        (c)->size = ws_kept;                                                                       \
        (c)->omitted = 0;                                                                          \
    } while (0)

// Numbers in [0, 1), drawn as llama.cpp draws them.
static inline float ws_random_float(void) {
    float u = (float)ws_random_u32() * 0x1p-32F;
    return u < 1 ? u : 1 - 0x1p-24F;
}

static inline double ws_random_double(void) {
    uint64_t low = ws_random_u32();
    double u = (double)((uint64_t)ws_random_u32() << 32 | low) * 0x1p-64;
    return u < 1 ? u : 1 - 0x1p-53;
}

// A text with its length. It is also NUL-terminated. If there is no such text, bytes is NULL.
typedef struct {
    const char *bytes;
    uint32_t length;
} ws_text;

// Returns a token's text, valid until the next call of this function.
static inline ws_text ws_piece(ws_token id) {
    static ws_buffer piece;
    int32_t length = ws_token_piece(id, piece.bytes, piece.capacity);
    if (length == WS_NONE) return (ws_text){0};
    bool fitted = (size_t)length <= piece.capacity;
    char *bytes = ws_reserve(&piece, (size_t)length + 1);
    if (!fitted) ws_token_piece(id, bytes, (uint32_t)length);
    bytes[length] = 0;
    return (ws_text){bytes, (uint32_t)length};
}

static inline void ws_log(const char *text) { ws_host_log(text, strlen(text)); }

static inline void ws_gauge(const char *name, double value) {
    ws_host_gauge(name, strlen(name), value);
}

// ---- Declaring a sampler ----

typedef enum { WS_BOOL, WS_INT, WS_FLOAT, WS_DOUBLE, WS_TEXT } ws_type;

typedef struct {
    const char *name;
    void *variable;
    ws_type type;
    const char *doc, *fallback, *min, *max, *keywords;
} ws_param;

// WS_PARAM(variable, doc, ...) declares a parameter with the name of a bool, int, float, double or
// ws_text variable. The host validates it, and it is set before any function is called. A parameter
// with no default is required. Values are written as in JSON: 0.5, not .5f.
#define WS_PARAM(v, ...) {.name = #v, .variable = &(v), .type = WS_TYPE_OF(v), .doc = __VA_ARGS__}
#define WS_DEFAULT(value) .fallback = #value
#define WS_MIN(value) .min = #value
#define WS_MAX(value) .max = #value
// Any other members of its JSON Schema: WS_SCHEMA("maxLength": 64).
#define WS_SCHEMA(...) .keywords = #__VA_ARGS__
#define WS_PARAMS(...)                                                                             \
    .params = (const ws_param[]) { __VA_ARGS__, {0} }

// Each function returns NULL, or a message that ends the sequence. Only name and apply are
// required.
typedef struct {
    const char *name, *version, *description;
    const ws_param *params;
    bool selects;    // set if it chooses the token
    uint32_t rewind; // the most tokens that it takes back at once

    const char *(*start)(void); // called once, when the parameters are set; it cannot set state
    const char *(*apply)(ws_candidates *c);
    // For a stateful sampler. At the start of each sequence its state is zeroed, and then
    // reset gives it any first values.
    const char *(*accept)(ws_token token, bool from_prompt);
    void (*reset)(void);
} ws_sampler;

// WS_SAMPLER(.name = "mine", .apply = apply) is a sampler that remembers nothing between tokens.
#define WS_SAMPLER(...)                                                                            \
    WS_COMMON_EXPORTS(__VA_ARGS__)                                                                 \
    WS_EXPORT(sampler_init) int32_t ws_export_init(const void *saved, uint32_t length) {           \
        (void)saved, (void)length;                                                                 \
        if (ws_the_sampler.accept || ws_the_sampler.reset) {                                       \
            return ws_status("a sampler with accept or reset needs WS_STATEFUL_SAMPLER");          \
        }                                                                                          \
        return ws_status(ws_start(&ws_the_sampler));                                               \
    }

// WS_STATEFUL_SAMPLER(state, ...) is one that keeps all that it remembers in the variable state.
// The state is cloned by copying its bytes, so it must hold no pointers.
#define WS_STATEFUL_SAMPLER(state, ...)                                                            \
    WS_COMMON_EXPORTS(__VA_ARGS__)                                                                 \
    WS_EXPORT(sampler_reset) void ws_export_reset(void) {                                          \
        memset(&(state), 0, sizeof(state));                                                        \
        if (ws_the_sampler.reset) ws_the_sampler.reset();                                          \
    }                                                                                              \
    WS_EXPORT(sampler_clone) uint64_t ws_export_clone(void) {                                      \
        return ws_span(&(state), sizeof(state));                                                   \
    }                                                                                              \
    WS_EXPORT(sampler_init) int32_t ws_export_init(const void *saved, uint32_t length) {           \
        const char *problem = ws_start(&ws_the_sampler);                                           \
        if (problem) return ws_status(problem);                                                    \
        if (length == 0) ws_export_reset();                                                        \
        else if (length == sizeof(state)) memcpy(&(state), saved, length);                         \
        else return ws_status("the state has the wrong size");                                     \
        return 0;                                                                                  \
    }                                                                                              \
    WS_EXPORT(sampler_accept) int32_t ws_export_accept(ws_token token, int32_t source) {           \
        return ws_the_sampler.accept ? ws_status(ws_the_sampler.accept(token, source == 1)) : 0;   \
    }

// ---- The implementation of those macros ----

// clang-format off
#define WS_TYPE_OF(v) \
    _Generic((v), bool: WS_BOOL, int: WS_INT, float: WS_FLOAT, double: WS_DOUBLE, ws_text: WS_TEXT)
// clang-format on

#define WS_COMMON_EXPORTS(...)                                                                     \
    static const ws_sampler ws_the_sampler = {__VA_ARGS__};                                        \
    WS_EXPORT(sampler_abi_v1) void ws_export_version(void) {}                                      \
    WS_EXPORT(sampler_alloc) void *ws_export_alloc(uint32_t size) {                                \
        return aligned_alloc(WS_ALIGNMENT, (size + WS_ALIGNMENT) & -WS_ALIGNMENT);                 \
    }                                                                                              \
    WS_EXPORT(sampler_name) uint64_t ws_export_name(void) {                                        \
        return ws_span(ws_the_sampler.name, strlen(ws_the_sampler.name));                          \
    }                                                                                              \
    WS_EXPORT(sampler_describe) uint64_t ws_export_describe(void) {                                \
        return ws_describe(&ws_the_sampler);                                                       \
    }                                                                                              \
    WS_EXPORT(sampler_apply) int32_t ws_export_apply(ws_candidates *c) {                           \
        return ws_status(ws_the_sampler.apply(c));                                                 \
    }

static inline uint64_t ws_span(const void *bytes, uint32_t length) {
    return (uint64_t)(uintptr_t)bytes << 32 | length;
}

static inline int32_t ws_status(const char *problem) {
    if (problem) ws_host_error(problem, strlen(problem));
    return problem != NULL;
}

static inline void ws_read_param(const ws_param *p) {
    uint32_t name_length = strlen(p->name);
    double x = ws_param_number(p->name, name_length);
    switch (p->type) {
    case WS_BOOL: *(bool *)p->variable = x != 0; break;
    case WS_INT:
        *(int *)p->variable = x > INT32_MAX ? INT32_MAX : x < INT32_MIN ? INT32_MIN : (int)x;
        break;
    case WS_FLOAT: *(float *)p->variable = (float)x; break;
    case WS_DOUBLE: *(double *)p->variable = x; break;
    case WS_TEXT: {
        int32_t length = ws_param_text(p->name, name_length, NULL, 0);
        if (length < 0) break;
        char *bytes = ws_reserve(&(ws_buffer){0}, (size_t)length + 1);
        ws_param_text(p->name, name_length, bytes, length);
        bytes[length] = 0;
        *(ws_text *)p->variable = (ws_text){bytes, (uint32_t)length};
    }
    }
}

// Reads the parameters and calls start, the first time only. Later calls of init restore a
// snapshot, and have the same parameters.
static inline const char *ws_start(const ws_sampler *s) {
    static bool started;
    if (started) return NULL;
    started = true;
    for (const ws_param *p = s->params; p && p->name; p++) ws_read_param(p);
    return s->start ? s->start() : NULL;
}

typedef struct {
    ws_buffer text;
    size_t length;
} ws_json;

static inline void ws_put_byte(ws_json *j, char byte) {
    char *text = ws_reserve(&j->text, j->length + 1);
    text[j->length++] = byte;
}

// Writes the key and then the value, or nothing if the value is NULL.
__attribute__((noinline, unused)) static void ws_put(ws_json *j, const char *key,
                                                     const char *value) {
    if (!value) return;
    for (; *key; key++) ws_put_byte(j, *key);
    for (; *value; value++) ws_put_byte(j, *value);
}

__attribute__((noinline, unused)) static void ws_put_text(ws_json *j, const char *key,
                                                          const char *text) {
    if (!text) return;
    ws_put(j, key, "\"");
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < ' ' || byte == '"' || byte == '\\') {
            const char *hex = "0123456789abcdef";
            ws_put(j, "\\u00", (char[]){hex[byte >> 4], hex[byte & 15], 0});
        } else {
            ws_put_byte(j, *text);
        }
    }
    ws_put_byte(j, '"');
}

static inline uint64_t ws_describe(const ws_sampler *s) {
    static const char *const types[] = {"boolean", "integer", "number", "number", "string"};
    static ws_json j;
    j.length = 0;
    ws_put(&j, "{\"on_demand\":true,\"selects\":", s->selects ? "true" : "false");
    ws_put_text(&j, ",\"version\":", s->version);
    ws_put_text(&j, ",\"description\":", s->description);
    char digits[11] = {0};
    char *first = &digits[10]; // the rewind's digits are written from the last to the first
    for (uint32_t n = s->rewind; n; n /= 10) *--first = (char)('0' + n % 10);
    ws_put(&j, ",\"rewind\":", s->rewind ? first : NULL);
    ws_put(&j, ",\"params\":{\"type\":\"object\",\"properties\":", "{");
    for (const ws_param *p = s->params; p && p->name; p++) {
        ws_put_text(&j, p == s->params ? "" : ",", p->name);
        ws_put_text(&j, ":{\"type\":", types[p->type]);
        ws_put_text(&j, ",\"description\":", p->doc);
        ws_put(&j, ",\"default\":", p->fallback);
        ws_put(&j, ",\"minimum\":", p->min);
        ws_put(&j, ",\"maximum\":", p->max);
        ws_put(&j, ",", p->keywords);
        ws_put_byte(&j, '}');
    }
    ws_put(&j, "},\"required\":", "[");
    const char *comma = "";
    for (const ws_param *p = s->params; p && p->name; p++) {
        if (p->fallback) continue;
        ws_put_text(&j, comma, p->name);
        comma = ",";
    }
    ws_put(&j, "]}", "}");
    return ws_span(j.text.bytes, j.length);
}

#endif
