package conform

import (
	"errors"
	"strings"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/host/wasm"
)

// byMessage is for bad answers, by a part of what the host says of them.
var byMessage = [][2]string{
	{"no candidate is left", "always keep at least the best candidate, even if it is alone or tied"},
	{"marked as sorted", "clear the sorted bit after changing logits or their order; an SDK's edit does"},
	{"NaN", "skip the logits that are -inf, and do not divide by a sum or a spread that can be 0"},
	{"Inf", "skip the logits that are -inf, and subtract the greatest logit before exp"},
	{"came back", "leave a logit of -inf as it is, and add no candidates"},
	{"appears twice", "move whole records, and lower size past those that are left over"},
	{"not among the candidates", "change the order of records and their logits, but never their ids"},
	{"selected", "select a candidate that is not banned: `selected` is its index, and the import `select` takes its id"},
	{"outside", "check each pointer and length that it gives the host, and grow its memory in sampler_alloc"},
}

var byLimit = map[string]string{
	"memory":  "free or reuse what each call allocates; records need 12 bytes for each token of the vocabulary",
	"stack":   "turn deep recursion into a loop",
	"state":   "save only what it cannot make again, and bound its history",
	"rewinds": "take tokens back less often, or ban them ahead",
}

// advise says what to change after an error of the plugin's.
func advise(err error) string {
	fault, ok := errors.AsType[*wasm.Fault](err)
	switch {
	case !ok:
		return "give values that suit it with --params; `plugin inspect` lists its parameters"
	case byLimit[fault.Limit] != "":
		return byLimit[fault.Limit]
	case fault.Limit != "":
		return "look for a loop that never ends on this input, or that is quadratic in the candidates or the history"
	case fault.Call == abi.ExportAlloc:
		return "make sampler_alloc grow its memory and align to 16 bytes; records need 12 bytes for each token of the vocabulary"
	case fault.Cause == wasm.Failed && fault.Call == abi.ExportInit:
		return "do as its message says; --params gives it other values and --model a real vocabulary, and init must accept what clone gave"
	case fault.Cause == wasm.Failed:
		return "handle this input, which any chain can produce, without an error; or give other values with --params"
	case fault.Cause == wasm.Trapped:
		return "it crashed in " + fault.Call + ": check each index, divisor and pointer there, and keep large arrays off the stack; " +
			"there can be from 1 candidate to the whole vocabulary, and any number of tokens"
	}
	for _, entry := range byMessage {
		if strings.Contains(fault.Err.Error(), entry[0]) {
			return entry[1]
		}
	}
	return "keep to the rules for the buffer and the imports in wasmsample's manual, under Plugin ABI"
}

// Unloadable is the result for a module that does not compile as a plugin.
func Unloadable(err error) Result {
	advice := "give it the exports that wasmsample's manual lists under Plugin ABI, and no other imports; a project from `plugin new` has them"
	if _, ok := errors.AsType[*wasm.Fault](err); ok {
		advice = "do as any message of its own says; its start-up, name and description must work with no parameters and no model"
	} else if strings.HasPrefix(err.Error(), abi.ExportDescribe) {
		advice = "correct its declaration: values are written as in JSON, such as 0.5, and a default lies within its bounds"
	}
	return Result{"load", Fail, err.Error(), advice}
}
