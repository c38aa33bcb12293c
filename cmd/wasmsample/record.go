package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/wasmsample/wasmsample/internal/generate"
	"github.com/wasmsample/wasmsample/internal/inspect/logits"
	"github.com/wasmsample/wasmsample/internal/preset"
)

// startRecord makes the job write each of its rows to the file of --record.
func (f *runFlags) startRecord(job *generate.Job, modelPath string, contextSize int) (finish func() error, err error) {
	run := logits.Run{Model: f.model, Seed: job.Chain.Seed(), Prompt: job.Prompt, ContextSize: contextSize}
	run.Settings, _ = preset.ReadDefaults(modelPath) // the run too goes without those that are not valid
	if job.Negative != nil {
		run.Guidance = &f.guidanceScale
	}
	if f.record == "-" {
		return nil, errors.New("--record needs a file, since standard output has the text")
	} else if !logits.MayReplace(f.record) {
		return nil, fmt.Errorf("%s: it is there already and is not a record, so it is left alone", f.record)
	}
	file, err := os.Create(f.record)
	if err != nil {
		return nil, about(f.record, errors.Unwrap(err))
	}
	recorder, err := logits.NewRecorder(file, run, job.Vocab)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	next := job.OnStep
	job.OnStep = func(step generate.Step) error {
		err := recorder.Write(logits.Pick{Index: int32(step.Index), Token: step.Token}, step.Logits, step.Negative)
		if err == nil && next != nil {
			err = next(step)
		}
		return err
	}
	return file.Close, nil
}
