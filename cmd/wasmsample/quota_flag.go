package main

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/wasmsample/wasmsample/internal/server/store"
	"github.com/wasmsample/wasmsample/internal/suggest"
)

// A quotaFlag holds new values for quotas, keyed by the quotas' JSON names.
type quotaFlag map[string]float64

var errQuotaValue = errors.New("its value must be a whole number, a size such as 64MiB, or for cpu_share a fraction")

func (*quotaFlag) Type() string   { return "NAME=VALUE" }
func (*quotaFlag) String() string { return "" }

func (f *quotaFlag) Set(text string) error {
	name, valueText, _ := strings.Cut(text, "=")
	if !slices.Contains(store.QuotaNames(), name) {
		return errors.New(suggest.Unknown("quota", name, store.QuotaNames()))
	}
	value, err := parseQuota(name, valueText)
	if err != nil {
		return errQuotaValue
	}
	if *f == nil {
		*f = quotaFlag{}
	}
	(*f)[name] = value
	if err := f.apply(new(store.Quotas)); err != nil { // such as a fraction for a whole number
		return errQuotaValue
	}
	return nil
}

func parseQuota(name, text string) (float64, error) {
	number, err := strconv.ParseFloat(text, 64)
	// ParseBytes ignores commas, so it would read 1,5GiB as 15GiB.
	if err == nil || !strings.HasSuffix(name, "_bytes") || strings.Contains(text, ",") {
		return number, err
	}
	size, err := humanize.ParseBytes(text)
	return float64(size), err
}

// apply sets the quotas that the flag names, and leaves the others.
func (f quotaFlag) apply(quotas *store.Quotas) error {
	text, err := json.Marshal(f)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, quotas)
}
