package resolve

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"github.com/wasmsample/wasmsample/internal/model/convert"
	"github.com/wasmsample/wasmsample/internal/model/hub"
)

// A remote is a model that was asked for on the hub.
type remote struct {
	client                   *hub.Client
	repo, file, quantisation string
	progress                 io.Writer
}

// resolveOnHub chooses among all of a repository's files, and not only those that happen to be
// downloaded, unless the hub cannot be asked.
func resolveOnHub(ctx context.Context, reference, quantisation string, progress io.Writer) (string, error) {
	owner, rest, _ := strings.Cut(reference, "/")
	name, file, _ := strings.Cut(rest, "/")
	r := remote{repo: owner + "/" + name, file: file, quantisation: quantisation, progress: progress}
	if !hub.ValidRepo(r.repo) {
		return "", errors.New("the form is hf:owner/name, hf:owner/name:QUANTISATION or hf:owner/name/file.gguf")
	}
	var err error
	r.client, err = hub.FromEnvironment(progress)
	if err != nil {
		return "", err
	}
	cached, isCached := r.client.Cached(r.repo)
	listing := recallListing(cached)
	candidates := []hub.Snapshot{cached}
	if listing != nil { // downloading another file may have moved main on
		candidates = append(candidates, r.client.CachedCommits(r.repo)...)
	}
	for _, snapshot := range candidates {
		if path, ok := r.findDownloaded(snapshot, recallListing(snapshot)); ok {
			return path, nil
		}
	}

	latest, err := r.client.Latest(ctx, r.repo)
	if err != nil {
		if _, cannot := choose(cached.Files, file, quantisation); cannot != nil || ctx.Err() != nil {
			return "", err
		}
		if file == "" && quantisation == "" {
			fmt.Fprintf(progress, "note: the hub cannot be asked, so the choice is among the downloaded files of %s\n", r.repo)
		}
		return r.fetch(ctx, cached)
	}
	// What another client downloaded from an earlier commit is kept, as our own download would be.
	if isCached && listing == nil {
		if path, ok := r.findDownloaded(cached, latest.Files); ok {
			rememberListing(cached, latest.Files)
			return path, nil
		}
	}
	rememberListing(latest, latest.Files)
	return r.fetch(ctx, latest)
}

// findDownloaded returns the model that would be chosen from a listing, if the caches have it ready.
// A GGUF file that is asked for by name needs no listing.
func (r remote) findDownloaded(cached hub.Snapshot, listing []string) (path string, ok bool) {
	if listing == nil && strings.EqualFold(filepath.Ext(r.file), ".gguf") {
		listing = cached.Files
	}
	chosen, err := choose(listing, r.file, r.quantisation)
	if err != nil {
		return "", false
	}
	if chosen.parts == nil {
		path, err = convertedPath(conversionName(cached, chosen), chosen.matrices)
		return path, err == nil && isIntact(path)
	}
	isMissing := func(part string) bool { return !slices.Contains(cached.Files, part) }
	return filepath.Join(cached.Dir, chosen.parts[0]), !slices.ContainsFunc(chosen.parts, isMissing)
}

// fetch downloads and converts what the caches lack.
func (r remote) fetch(ctx context.Context, snapshot hub.Snapshot) (string, error) {
	chosen, err := choose(snapshot.Files, r.file, r.quantisation)
	if err != nil {
		return "", err
	}
	if chosen.parts != nil {
		return filepath.Join(snapshot.Dir, chosen.parts[0]), r.client.Download(ctx, snapshot, chosen.parts)
	}
	if err := r.client.Download(ctx, snapshot, chosen.settings); err != nil {
		return "", err
	}
	plan, err := convert.NewPlan(os.DirFS(snapshot.Dir), chosen.settings)
	if err != nil {
		return "", err
	}
	for _, name := range plan.Weights {
		if !slices.Contains(snapshot.Files, name) {
			return "", fmt.Errorf("part %q of the model is missing", name)
		}
	}
	if err := r.client.Download(ctx, snapshot, plan.Weights); err != nil {
		return "", err
	}
	return convertOnce(ctx, plan, conversionName(snapshot, chosen), chosen.matrices, r.progress)
}

// conversionName changes with the commit, and with the files of settings. So a conversion that was
// made offline, from some of them, is made again once the hub lists more.
func conversionName(snapshot hub.Snapshot, chosen choice) string {
	return fmt.Sprintf("%s-%.2x", snapshotName(snapshot), sha256.Sum256([]byte(strings.Join(chosen.settings, " "))))
}

func snapshotName(snapshot hub.Snapshot) string {
	return fmt.Sprintf("%s-%.12s", strings.ReplaceAll(snapshot.Repo, "/", "--"), snapshot.Commit)
}

// recallListing returns the files that the hub listed for a snapshot, or nil.
func recallListing(snapshot hub.Snapshot) []string {
	path, err := cachePath(snapshotName(snapshot) + ".files")
	if err != nil {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	return strings.Split(string(text), "\n")
}

// rememberListing may fail silently, as in a read-only cache: the hub is then asked again.
func rememberListing(snapshot hub.Snapshot, files []string) {
	path, err := cachePath(snapshotName(snapshot) + ".files")
	if err == nil && os.MkdirAll(filepath.Dir(path), 0o755) == nil {
		_ = maybe.WriteFile(path, []byte(strings.Join(files, "\n")), 0o644)
	}
}
