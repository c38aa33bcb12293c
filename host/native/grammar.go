package native

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/grammar"
	"github.com/wasmsample/wasmsample/internal/params"
)

func init() {
	register[grammarConfig](Description{
		Name: "grammar",
		Summary: "Bans each token that a grammar does not allow next, and bans the end of the text until the " +
			"grammar is satisfied.",
		Traits:     host.Traits{Masks: true, NeedsText: true},
		Order:      20,
		CacheBytes: 32 << 20,
	})
}

type grammarConfig struct {
	GBNF     *string `param:"gbnf" enough:"" doc:"a grammar in llama.cpp's notation"`
	Schema   any     `param:"json_schema" enough:"" doc:"a JSON Schema, or the text of one"`
	File     *string `param:"file" enough:"" doc:"the path of either, relative to the manifest; one that ends in .json is a schema"`
	Regex    *string `param:"regex" enough:"" example:"\"[A-Za-z ,.]+\"" doc:"a regular expression that the whole text matches"`
	Choice   []any   `param:"choice" enough:"" doc:"the texts of which it writes one; a number stands for its digits"`
	Root     string  `param:"root" default:"\"root\"" doc:"the rule of a GBNF grammar from which to start"`
	Triggers []any   `param:"triggers" default:"[]" doc:"if there are any, it allows everything until one of these appears"`

	*grammar.Grammar
}

func (c *grammarConfig) source() (grammar.Source, error) {
	var given []grammar.Source
	if text, isText := c.Schema.(string); isText {
		given = append(given, grammar.Source{Kind: grammar.Schema, Text: text})
	} else if c.Schema != nil {
		given = append(given, grammar.Source{Kind: grammar.Schema, Text: params.JSON(c.Schema)})
	}
	for kind, text := range map[grammar.Kind]*string{grammar.GBNF: c.GBNF, grammar.Regex: c.Regex, "file": c.File} {
		if text != nil {
			given = append(given, grammar.Source{Kind: kind, Text: *text})
		}
	}
	if c.Choice != nil {
		choices := make([]string, len(c.Choice))
		for i, item := range c.Choice {
			choices[i], _ = item.(string)
			if !isText(item) {
				choices[i] = params.JSON(item)
			}
		}
		given = append(given, grammar.Source{Kind: grammar.Choice, Choices: choices})
	}
	switch {
	case len(given) != 1:
		return grammar.Source{}, errors.New("it takes only one of gbnf, json_schema, file, regex and choice")
	case c.File != nil:
		return grammar.Source{}, params.Errorf([]string{"file"}, "is read only by a manifest; give the text as gbnf or json_schema")
	case c.Root != "root" && c.GBNF == nil:
		return grammar.Source{}, params.Errorf([]string{"root"}, "applies only to a GBNF grammar")
	}
	source := given[0]
	source.Root = c.Root
	for i, trigger := range c.Triggers {
		if id, isID := trigger.(float64); isID {
			trigger = host.Token(id)
			if float64(host.Token(id)) != id {
				return source, params.Errorf([]string{"triggers", strconv.Itoa(i)}, "is not a token id")
			}
		}
		source.Triggers = append(source.Triggers, trigger)
	}
	return source, nil
}

func (c *grammarConfig) prepare(env host.Env) error {
	source, err := c.source()
	if err != nil {
		return err
	}
	c.Grammar, err = grammar.Compile(source, env.Vocab)
	if err != nil {
		return params.Errorf([]string{string(source.Kind)}, "cannot be used: %w", err)
	}
	if env.Vocab == nil {
		return fmt.Errorf("it %w", host.ErrNoVocab)
	}
	return nil
}

func (c *grammarConfig) newStage(int64) host.Stage {
	return &grammarStage{c.Grammar, plainState[grammar.State]{state: c.Start()}}
}

type grammarStage struct {
	grammar *grammar.Grammar
	plainState[grammar.State]
}

func (*grammarStage) Name() string { return "grammar" }

func (s *grammarStage) Apply(_ context.Context, c *host.Candidates) error {
	allowed, err := s.grammar.Mask(s.state)
	err = errors.Join(err, c.Err())
	if err != nil {
		return err
	}
	wasCut := c.Len() < c.VocabSize()
	c.Mask(allowed)
	if c.Err() == nil {
		return nil
	}
	why := "the model has no token for that, or an earlier stage has banned each"
	if wasCut {
		why = "an earlier stage has cut every such token; put the grammar first"
	}
	return fmt.Errorf("%w; the grammar expects %s, but %s", c.Err(), s.grammar.Expected(s.state), why)
}

func (s *grammarStage) Accept(_ context.Context, token host.Token) (err error) {
	s.state, err = s.grammar.Accept(s.state, token)
	return err
}

func (*grammarStage) Prime(context.Context, []host.Token) error { return nil }

// Unfinished tells the decode loop that a text which stops here does not parse.
func (s *grammarStage) Unfinished() bool { return !s.state.CanEnd() }

func (s *grammarStage) MustEnd() bool { return s.grammar.MustEnd(s.state) }

func (s *grammarStage) Reset(context.Context) error {
	s.state = s.grammar.Start()
	return nil
}

func (s *grammarStage) Clone(context.Context) (host.Stage, error) { return new(*s), nil }
