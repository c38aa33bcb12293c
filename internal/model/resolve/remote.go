package resolve

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
	repo := owner + "/" + name
	if !hub.ValidRepo(repo) {
		return "", errors.New("the form is hf:owner/name, hf:owner/name:QUANTISATION or hf:owner/name/file.gguf")
	}
	client, err := hub.FromEnvironment(progress)
	if err != nil {
		return "", err
	}
	r := remote{client: client, repo: repo, file: file, quantisation: quantisation, progress: progress}
	return r.resolve(ctx)
}

func (r remote) resolve(ctx context.Context) (string, error) {
	cached, isCached := r.client.Cached(r.repo)
	hasListing := loadListing(cached) != nil
	candidates := []hub.Snapshot{cached}
	if hasListing { // downloading another file may have moved main to a later commit
		candidates = append(candidates, r.client.CachedCommits(r.repo)...)
	}
	for _, snapshot := range candidates {
		if path, ok := r.findDownloaded(snapshot, loadListing(snapshot)); ok {
			return path, nil
		}
	}

	latest, err := r.client.Latest(ctx, r.repo)
	if err != nil {
		return r.resolveWithoutHub(ctx, cached, err)
	}
	// A model that another client downloaded from an earlier commit is used, as our own would be.
	if isCached && !hasListing {
		if path, ok := r.findDownloaded(cached, latest.Files); ok {
			saveListing(cached, latest.Files)
			return path, nil
		}
	}
	saveListing(latest, latest.Files)
	return r.fetch(ctx, latest)
}

// resolveWithoutHub chooses among the downloaded files. If none will do, it returns the hub's error.
func (r remote) resolveWithoutHub(ctx context.Context, cached hub.Snapshot, hubErr error) (string, error) {
	if _, err := choose(cached.Files, r.file, r.quantisation); err != nil || ctx.Err() != nil {
		return "", hubErr
	}
	if r.file == "" && r.quantisation == "" {
		const note = "note: the hub cannot be asked, so the choice is among the downloaded files of"
		fmt.Fprintln(r.progress, note, r.repo)
	}
	return r.fetch(ctx, cached)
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
	return filepath.Join(cached.Dir, chosen.parts[0]), checkPresent(chosen.parts, cached.Files) == nil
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
	if err := checkPresent(plan.Weights, snapshot.Files); err != nil {
		return "", err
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

// loadListing returns the files that the hub listed for a snapshot, or nil if they were not saved.
func loadListing(snapshot hub.Snapshot) []string {
	path, err := listingPath(snapshot)
	if err != nil {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	return strings.Split(string(text), "\n")
}

// saveListing may fail silently, as in a read-only cache. The hub is then asked again.
func saveListing(snapshot hub.Snapshot, files []string) {
	path, err := listingPath(snapshot)
	if err != nil {
		return
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return
	}
	_ = maybe.WriteFile(path, []byte(strings.Join(files, "\n")), 0o644)
}

func listingPath(snapshot hub.Snapshot) (string, error) {
	return cachePath(snapshotName(snapshot) + ".files")
}
