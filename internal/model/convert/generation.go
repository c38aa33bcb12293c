package convert

import (
	"encoding/json"
	"io/fs"

	"github.com/wasmsample/wasmsample/internal/gguf"
)

// tokenIDs are written as one number or as a list.
type tokenIDs []int32

func (ids *tokenIDs) UnmarshalJSON(text []byte) error {
	if text[0] == '[' || string(text) == "null" {
		return json.Unmarshal(text, (*[]int32)(ids))
	}
	var id int32
	if err := json.Unmarshal(text, &id); err != nil {
		return err
	}
	*ids = tokenIDs{id}
	return nil
}

// generation is generation_config.json, as far as a GGUF file has keys for it.
type generation struct {
	Ends              tokenIDs `json:"eos_token_id"`
	Suppressed        []int32  `json:"suppress_tokens"`
	TopK              *int32   `json:"top_k"`
	TopP              *float32 `json:"top_p"`
	MinP              *float32 `json:"min_p"`
	Temperature       *float32 `json:"temperature"`
	RepetitionPenalty *float32 `json:"repetition_penalty"`
}

func readGeneration(checkpoint fs.FS, c config) (generation, error) {
	var g generation
	if err := readOptionalJSON(checkpoint, generationFile, &g); err != nil {
		return g, err
	}
	if len(g.Ends) == 0 {
		g.Ends = c.EOS
	}
	return g, nil
}

// metadata holds the model's recommended settings. As llama.cpp's converter does, it disregards do_sample.
func (g generation) metadata() gguf.Metadata {
	metadata := gguf.Metadata{}
	for key, value := range map[string]*float32{
		"top_p": g.TopP, "min_p": g.MinP, "temp": g.Temperature, "penalty_repeat": g.RepetitionPenalty,
	} {
		if value != nil {
			metadata["general.sampling."+key] = *value
		}
	}
	if g.TopK != nil {
		metadata["general.sampling.top_k"] = *g.TopK
	}
	if len(g.Suppressed) > 0 {
		metadata["tokenizer.ggml.suppress_tokens"] = g.Suppressed
	}
	return metadata
}
