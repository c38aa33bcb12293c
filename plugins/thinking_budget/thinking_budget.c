// A budget for a reasoning model's thoughts. It looks for the markers in the text, not among the
// tokens, so it finds them however they are tokenised.
#include "wasmsample.h"
#include <math.h>

enum {
    WINDOW = 256,     // bytes of text to keep, enough for a marker of 64 characters
    LONGEST_WAIT = 3, // tokens to wait, past the budget, for the rest of a character
};

static int tokens;
static ws_text open, close;
static ws_token closing[WINDOW + 1]; // some tokenizers put a space first
static int closing_length;

static struct {
    char text[WINDOW]; // a ring buffer
    uint32_t end;
    bool thinking;
    int missing_bytes; // of the last character
    int64_t used;      // tokens of the budget
    int forced;        // tokens of the closing marker that have been generated
} state;

static const char *start(void) {
    closing_length = ws_tokenize(close.bytes, close.length, true, closing, WINDOW + 1);
    if (closing_length == WS_NONE) return "it reads text";
    if (closing_length < 1 || closing_length > WINDOW + 1) return "the model cannot write `close`";
    return NULL;
}

// Whether the next token has to be part of the closing marker.
static bool must_close(void) {
    if (!state.thinking || state.used < tokens) return false;
    return state.missing_bytes == 0 || state.used - LONGEST_WAIT >= tokens || state.forced > 0;
}

static const char *apply(ws_candidates *c) {
    static ws_buffer mask;
    (void)c;
    if (!must_close()) return NULL;
    ws_token next = closing[state.forced];
    if (ws_logit(next) == -INFINITY) {
        return "the closing token is banned, or was cut: put this stage before any that cuts";
    }
    size_t size = ((size_t)ws_vocab_size() + 7) / 8;
    uint8_t *allowed = memset(ws_reserve(&mask, size), 0, size);
    allowed[next / 8] = 1 << next % 8;
    ws_mask(allowed);
    return NULL;
}

static bool text_ends_with(ws_text marker) {
    for (uint32_t back = 1; back <= marker.length; back++) {
        if (state.text[(state.end - back) % WINDOW] != marker.bytes[marker.length - back]) {
            return false;
        }
    }
    return true;
}

static void read_byte(unsigned char byte) {
    state.text[state.end++ % WINDOW] = (char)byte;
    bool is_continuation = byte >> 6 == 2; // in UTF-8
    if (!is_continuation) state.missing_bytes = (byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0);
    else if (state.missing_bytes > 0) state.missing_bytes--;
    if (text_ends_with(state.thinking ? close : open)) state.thinking = !state.thinking;
}

static const char *accept(ws_token token, bool from_prompt) {
    bool was_forced = !from_prompt && must_close() && token == closing[state.forced];
    state.forced = was_forced ? state.forced + 1 : 0;
    // A marker that a user typed ends with that user's turn.
    if (from_prompt && (ws_token_flags(token) & WS_ENDS_GENERATION)) state.thinking = false;
    if (state.thinking && !from_prompt) state.used++;
    ws_text piece = ws_piece(token);
    for (uint32_t i = 0; i < piece.length; i++) read_byte(piece.bytes[i]);
    if (state.forced == closing_length) state.thinking = false;
    if (!state.thinking) state.forced = 0;
    return NULL;
}

WS_STATEFUL_SAMPLER(
    state, .name = "thinking_budget", .version = "1", .start = start, .apply = apply,
    .accept = accept,
    .description = "Ends a reasoning model's thinking after a number of tokens, by forcing the "
                   "closing marker. It must come before any stage that cuts.",
    WS_PARAMS(WS_PARAM(tokens, "how many it may think in all; a character is never cut in two",
                       WS_MIN(0), WS_SCHEMA("examples" : [32])),
              WS_PARAM(open, "what starts a thought, in the text or at the end of the prompt",
                       WS_DEFAULT("<think>"), WS_SCHEMA("minLength" : 1, "maxLength" : 64)),
              WS_PARAM(close, "what ends one", WS_DEFAULT("</think>"),
                       WS_SCHEMA("minLength" : 1, "maxLength" : 64))))
