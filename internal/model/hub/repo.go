package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/renameio/v2/maybe"
)

// A Snapshot is one commit of a model's repository.
type Snapshot struct {
	Repo   string // owner/name
	Commit string
	Files  []string // with forward slashes
	Dir    string   // where its files are, once downloaded
}

// Names from the user and from the hub become paths, so each is checked first.
var (
	repoName   = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// ValidRepo reports whether a name has the form owner/name.
func ValidRepo(repo string) bool { return repoName.MatchString(repo) }

func folderName(repo string) string { return "models--" + strings.ReplaceAll(repo, "/", "--") }

func (c *Client) path(repo string, parts ...string) string {
	return filepath.Join(c.cache, folderName(repo), filepath.Join(parts...))
}

// Cached lists the files of a repository's main branch that are already downloaded.
func (c *Client) Cached(repo string) (snapshot Snapshot, ok bool) {
	ref, _ := os.ReadFile(c.path(repo, "refs", "main"))
	return c.cachedAt(repo, strings.TrimSpace(string(ref)))
}

// CachedCommits is [Client.Cached] for each commit that anything was downloaded from.
func (c *Client) CachedCommits(repo string) (snapshots []Snapshot) {
	entries, _ := os.ReadDir(c.path(repo, "snapshots")) // there may be none
	for _, entry := range entries {
		if snapshot, ok := c.cachedAt(repo, entry.Name()); ok {
			snapshots = append(snapshots, snapshot)
		}
	}
	return snapshots
}

func (c *Client) cachedAt(repo, commit string) (snapshot Snapshot, ok bool) {
	if !ValidRepo(repo) || !commitHash.MatchString(commit) {
		return Snapshot{}, false
	}
	snapshot = Snapshot{Repo: repo, Commit: commit, Dir: c.path(repo, "snapshots", commit)}
	files := os.DirFS(snapshot.Dir)
	err := fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		if info, statErr := fs.Stat(files, name); statErr == nil && !info.IsDir() {
			snapshot.Files = append(snapshot.Files, name)
		}
		return err
	})
	return snapshot, err == nil
}

// Latest asks the hub for the files of a repository's main branch.
func (c *Client) Latest(ctx context.Context, repo string) (Snapshot, error) {
	if !ValidRepo(repo) {
		return Snapshot{}, fmt.Errorf("%q is not of the form owner/name", repo)
	}
	ctx, cancel := context.WithTimeout(ctx, c.infoTimeout)
	defer cancel()
	response, err := c.request(ctx, http.MethodGet, "/api/models/"+repo+"/revision/main", 0)
	if err != nil {
		return Snapshot{}, err
	}
	defer response.Body.Close()
	var info struct {
		SHA      string `json:"sha"`
		Siblings []struct {
			Name string `json:"rfilename"`
		} `json:"siblings"`
	}
	const maxListingBytes = 32 << 20
	if err := json.NewDecoder(io.LimitReader(response.Body, maxListingBytes)).Decode(&info); err != nil {
		return Snapshot{}, fmt.Errorf("the hub's list of files is not valid: %w", err)
	}
	if !commitHash.MatchString(info.SHA) {
		return Snapshot{}, fmt.Errorf("the hub gave %.50q for a commit", info.SHA)
	}
	snapshot := Snapshot{Repo: repo, Commit: info.SHA, Dir: c.path(repo, "snapshots", info.SHA)}
	for _, file := range info.Siblings {
		if fs.ValidPath(file.Name) && filepath.IsLocal(file.Name) {
			snapshot.Files = append(snapshot.Files, file.Name)
		}
	}
	return snapshot, nil
}

// Download fetches those of the files that the cache lacks, and then records the snapshot as main.
func (c *Client) Download(ctx context.Context, snapshot Snapshot, files []string) error {
	for _, name := range files {
		if _, err := os.Stat(filepath.Join(snapshot.Dir, name)); err == nil {
			continue
		}
		if err := c.downloadFile(ctx, snapshot, name); err != nil {
			return fmt.Errorf("downloading %q: %w", name, err)
		}
	}
	return c.recordMain(snapshot)
}

func (c *Client) recordMain(snapshot Snapshot) error {
	path := c.path(snapshot.Repo, "refs", "main")
	if recorded, _ := os.ReadFile(path); string(recorded) == snapshot.Commit {
		return nil // nothing is written, since the cache may be read-only
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return maybe.WriteFile(path, []byte(snapshot.Commit), 0o644)
}
