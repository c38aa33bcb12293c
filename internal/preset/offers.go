package preset

import (
	"strconv"

	"github.com/wasmsample/wasmsample/host/native"
)

var penalties = []string{"repeat_penalty", "frequency_penalty", "presence_penalty"}

// A dialect is what a source means by the numbers that sources disagree on.
type dialect struct {
	penaltyRange, dryRange float64 // the last_n of the penalties, and of DRY
	cutoffUnit             float64 // what epsilon_cutoff and eta_cutoff are multiplied by
}

// offerAll offers a stage for each sampler that is on.
func (b *builder) offerAll(d dialect) {
	for _, field := range fieldList() {
		if field.Off != nil && field.IsOn(b.value(field.Field)) {
			b.offer(field)
		}
	}
	for _, key := range []string{"epsilon_cutoff", "eta_cutoff"} {
		cutoff := roundToFloat32(b.number(key) * d.cutoffUnit)
		b.adjust(key, param{name: fields()[key].Param, key: key, value: cutoff})
	}
	for _, key := range penalties {
		b.setRange(key, param{name: "last_n", key: "repeat_last_n", value: d.penaltyRange})
	}
	b.setRange("dry_multiplier", param{name: "last_n", key: "dry_penalty_last_n", value: d.dryRange})
	b.offerBiases()
	b.offerTemperature()
	for _, key := range banEOS {
		if b.flag(key, false) {
			b.offered[key] = b.stage("penalties", param{name: "ignore_eos", key: key, value: true})
		}
	}
}

// offer offers the stage that a field switches on, with that field's value and those that tune the stage.
func (b *builder) offer(field declaredField) {
	stage := field.stages[0]
	params := []param{b.param(field.Setting)}
	for _, detail := range stage.Settings {
		if detail.Off == nil && b.isWorthWriting(detail.Field) {
			params = append(params, b.param(detail))
		}
	}
	b.offered[field.Field] = b.stage(stage.Name, params...)
}

func (b *builder) param(setting native.Setting) param {
	return param{name: setting.Param, key: setting.Field, value: b.value(setting.Field)}
}

func (b *builder) isWorthWriting(key string) bool {
	if key == minKeepKey {
		return b.number(key) > 1 // every cut keeps at least one anyway
	}
	return b.value(key) != nil
}

var banEOS = []string{"ignore_eos", "ignore_eos_token", "ban_eos_token", "use_default_badwordsids"}

// takeBans takes the biases and bans, which every source applies first.
func (b *builder) takeBans() {
	b.take(biasKey)
	b.take(banEOS...)
}

// roundToFloat32 rounds a computed value to the digits that a stage will use, so that it prints briefly.
func roundToFloat32(x float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', -1, 32), 64)
	return rounded
}

// setRange sets the last_n of the stage that is offered at key. A range of 0 removes the stage.
func (b *builder) setRange(key string, lastN param) {
	b.adjust(key, lastN)
	if _, isOn := b.offered[key]; isOn && lastN.value == 0.0 {
		delete(b.offered, key)
		b.warn(key, "is left out: %s takes a range of 0 as off", b.source.title)
	}
}

// temperatures are the keys under which a temperature can be offered.
var temperatures = []string{"temperature", "dynamic_temperature", "dynatemp_range"}

// offerTemperature leaves at most one of the temperatures offered, since a dynamic one replaces the fixed one.
func (b *builder) offerTemperature() {
	exponent := b.param(fields()["dynatemp_exponent"].Setting)
	_, hasRange := b.offered["dynatemp_range"]
	delete(b.offered, "temperature")
	switch {
	case b.flag("dynamic_temperature", false):
		low, high := b.dynamicBounds()
		delete(b.offered, "dynatemp_range")
		b.offered["dynamic_temperature"] = b.stage("temperature",
			param{name: "t", key: "dynatemp_low", value: roundToFloat32((low + high) / 2)},
			param{name: "range", key: "dynatemp_high", value: roundToFloat32((high - low) / 2)},
			exponent)
	case hasRange:
		b.adjust("dynatemp_range", b.param(fields()["temperature"].Setting))
	default:
		b.markRead("dynamic_temperature_low")
		b.offerFixedTemperature()
	}
}

func (b *builder) offerFixedTemperature() {
	if t := fields()["temperature"]; t.IsOn(b.value(t.Field)) {
		b.offered[t.Field] = b.stage("temperature", b.param(t.Setting))
	}
}

func (b *builder) dynamicBounds() (low, high float64) {
	const retiredKey = "dynamic_temperature_low"
	low, high = b.number("dynatemp_low"), b.number("dynatemp_high")
	if b.has(retiredKey) && !b.has("dynatemp_low") {
		low, high = b.number(retiredKey), b.number("temperature")
		b.warn(retiredKey, "is a retired key; it keeps its old meaning, so the temperature runs from it up to %v", high)
	} else if b.has("temperature") && b.number("temperature") != 1 {
		b.warn("temperature", "is left out: the dynamic temperature replaces it")
	}
	if high < low {
		b.refuse("dynatemp_high", "at least the lowest temperature", high)
	}
	return low, high
}
