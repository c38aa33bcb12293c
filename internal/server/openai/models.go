package openai

import "time"

// A List is the answer of a route that lists things.
type List[T any] struct {
	Object string `json:"object"`
	Data   []T    `json:"data"`
}

// NewList returns a list of the items.
func NewList[T any](items []T) List[T] { return List[T]{Object: "list", Data: items} }

// A Model is an item of /v1/models.
type Model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

// NewModel describes a model of this server.
func NewModel(name string, created time.Time) Model {
	return Model{ID: name, Object: "model", Created: created.Unix(), OwnedBy: "wasmsample"}
}
