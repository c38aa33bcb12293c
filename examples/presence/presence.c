// A presence penalty: it lowers each token that is among the last 64. ../extism is the same sampler
// on Extism, and both go through the records, so that their costs can be compared.
#include "wasmsample.h"

enum { WINDOW = 64 };

static float presence;

static struct {
    ws_token recent[WINDOW]; // a ring buffer
    uint32_t count;
} state;

static const char *apply(ws_candidates *c) {
    uint32_t filled = state.count < WINDOW ? state.count : WINDOW;
    ws_record *records = ws_edit(c);
    for (uint32_t i = 0; i < c->size; i++) {
        int seen = 0;
        for (uint32_t j = 0; j < filled; j++) seen |= state.recent[j] == records[i].id;
        if (seen) records[i].logit -= presence;
    }
    return NULL;
}

static const char *accept(ws_token token, bool from_prompt) {
    (void)from_prompt;
    state.recent[state.count++ % WINDOW] = token;
    return NULL;
}

WS_STATEFUL_SAMPLER(state, .name = "presence", .apply = apply, .accept = accept,
                    WS_PARAMS(WS_PARAM(presence, "what a recent token's logit loses",
                                       WS_DEFAULT(1))))
