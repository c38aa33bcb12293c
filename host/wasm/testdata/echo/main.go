//go:build wasip1

// Echo is a test plugin. It logs its parameters, its history and what it can see of the machine.
package main

import (
	"os"
	"sort"
	"strconv"

	"github.com/wasmsample/wasmsample/plugins/sdk"
)

type echo struct {
	Word  string `param:"word" default:"say \"hi\"" doc:"any text"`
	Panic bool   `param:"panic" default:"false" doc:"whether to panic on token 13"`

	history []byte
}

var _ sdk.Accepter = (*echo)(nil)

var garbage []byte

func (s *echo) Apply(c *sdk.Candidates) error {
	if s.Word == "sort" {
		records := c.Edit()
		sort.Slice(records, func(i, j int) bool { return records[i].Logit > records[j].Logit })
		return nil
	}
	_, err := os.ReadDir("/")
	seesMachine := err == nil || len(os.Environ())+len(os.Args) > 0
	sdk.Log(s.Word + ";" + string(s.history) + ";" + strconv.FormatBool(seesMachine))
	garbage = make([]byte, 64<<10+len(garbage)%2)
	c.Keep(func(r sdk.Record) bool { return r.ID != 0 })
	c.Edit()[0].Logit++
	c.Bias(2, 0.5)
	return nil
}

func (s *echo) Accept(token int32, fromPrompt bool) error {
	if s.Panic && token == 13 {
		for range 3000 {
			println("more than the host keeps")
		}
		panic("unlucky")
	}
	source := byte('g')
	if fromPrompt {
		source = 'p'
	}
	s.history = append(s.history, source)
	s.history = strconv.AppendInt(s.history, int64(token), 10)
	return nil
}

func (s *echo) Reset()                      { s.history = nil }
func (s *echo) AppendState(b []byte) []byte { return append(b, s.history...) }

func (s *echo) RestoreState(b []byte) error {
	s.history = append(s.history, b...)
	return nil
}

func init() { sdk.Register("echo", new(echo)) }
func main() {}
