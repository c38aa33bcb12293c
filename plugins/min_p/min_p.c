// Min-p. It never copies the candidates in, so it is as fast before a cut as after one.
#include "wasmsample.h"
#include <math.h>

static float p, log_p;
static int min_keep;

static const char *start(void) {
    log_p = (float)log((double)p);
    return NULL;
}

static bool too_few_reach(const ws_candidates *c, float floor) {
    uint32_t count;
    const ws_record *top = ws_top(c, min_keep, &count);
    return count < (uint32_t)min_keep || top[count - 1].logit < floor;
}

static const char *apply(ws_candidates *c) {
    if (p == 0) return NULL;
    float floor = ws_max_logit() + log_p;
    if (min_keep > 1 && too_few_reach(c, floor)) ws_keep_top(min_keep);
    else ws_keep_above(floor);
    return NULL;
}

WS_SAMPLER(.name = "min_p", .version = "1", .start = start, .apply = apply,
           .description =
               "Keeps the candidates whose probability is at least p times the greatest.",
           WS_PARAMS(WS_PARAM(p, "least probability, relative to the best; 0 keeps all",
                              WS_DEFAULT(0.05), WS_MIN(0), WS_MAX(1)),
                     WS_PARAM(min_keep, "keep at least this many", WS_DEFAULT(0), WS_MIN(0))))
