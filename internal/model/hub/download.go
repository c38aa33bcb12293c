package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// A blob is a file's content, named by its digest: SHA-256 for a large file, and git's for a small one.
type blob struct {
	name, url, digest string
	size              int64
}

var digestHex = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

func (c *Client) downloadFile(ctx context.Context, snapshot Snapshot, name string) error {
	b, err := c.describe(ctx, snapshot, name)
	if err != nil {
		return err
	}
	blobPath := c.path(snapshot.Repo, "blobs", b.digest)
	link := filepath.Join(snapshot.Dir, name)
	lock := flock.New(filepath.Join(c.cache, ".locks", folderName(snapshot.Repo), b.digest+".lock"))
	for _, path := range []string{blobPath, link, lock.Path()} {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
	}
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()

	if _, err := os.Stat(link); err == nil { // another process held the lock, and finished
		return nil
	}
	if _, err := os.Stat(blobPath); err != nil {
		if err := c.fetch(ctx, b, blobPath); err != nil {
			return err
		}
	}
	return linkOrMove(blobPath, link)
}

// linkOrMove puts a blob in a snapshot. It moves the blob only on a file system with no links.
func linkOrMove(blobPath, link string) error {
	_ = os.Remove(link) // it may dangle
	target, err := filepath.Rel(filepath.Dir(link), blobPath)
	if err != nil {
		return os.Rename(blobPath, link)
	}
	if err := os.Symlink(target, link); err != nil {
		return os.Rename(blobPath, link)
	}
	return nil
}

// describe asks the hub for a file's digest and size.
func (c *Client) describe(ctx context.Context, snapshot Snapshot, name string) (blob, error) {
	ctx, cancel := context.WithTimeout(ctx, c.infoTimeout)
	defer cancel()
	b := blob{name: name, url: "/" + snapshot.Repo + "/resolve/" + snapshot.Commit + "/" + name}
	response, err := c.request(ctx, http.MethodHead, b.url, 0)
	if err != nil {
		return b, err
	}
	defer response.Body.Close()
	digest, size := firstHeader(response, linkedDigest), firstHeader(response, linkedSize)
	if response.StatusCode == http.StatusOK { // a redirect's own headers are about its own body
		digest = cmp.Or(digest, response.Header.Get("Etag"))
		size = cmp.Or(size, response.Header.Get("Content-Length"))
	}
	b.digest = strings.Trim(strings.TrimPrefix(digest, "W/"), `"`)
	b.size, err = strconv.ParseInt(size, 10, 64)
	if err != nil || b.size < 0 || !digestHex.MatchString(b.digest) {
		return b, errors.New("the hub did not give the file's size and digest")
	}
	return b, nil
}

// fetch resumes any earlier attempt, and gives the file its name only once its digest is right.
func (c *Client) fetch(ctx context.Context, b blob, path string) error {
	file, err := os.OpenFile(path+".incomplete", os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < b.size {
		if err := c.appendRest(ctx, b, file, info.Size()); err != nil {
			return err
		}
	}
	digest := b.newHash()
	if _, err := io.Copy(digest, io.NewSectionReader(file, 0, b.size+1)); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	if hex.EncodeToString(digest.Sum(nil)) != b.digest {
		return errors.Join(errors.New("its digest is not the one that the hub gave; try again"), os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

func (b blob) newHash() hash.Hash {
	if len(b.digest) == 2*sha256.Size {
		return sha256.New()
	}
	gitHash := sha1.New()
	fmt.Fprintf(gitHash, "blob %d\x00", b.size)
	return gitHash
}

// appendRest downloads a blob from offset on, or from its start if the server ignores ranges.
func (c *Client) appendRest(ctx context.Context, b blob, file *os.File, offset int64) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.stallTimeout, func() {
		cancel(fmt.Errorf("nothing arrived for %v", c.stallTimeout))
	})
	defer watchdog.Stop()

	response, err := c.request(ctx, http.MethodGet, b.url, offset)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusPartialContent {
		if err := file.Truncate(0); err != nil {
			return err
		}
		offset = 0
	}
	bar := c.newProgressBar(b, offset)
	defer func() { _ = bar.Exit() }() // unlike Close, Exit leaves the bar where it is
	output := writerFunc(func(p []byte) (int, error) {
		watchdog.Reset(c.stallTimeout)
		_, _ = bar.Write(p) // a broken terminal must not lose the download
		return file.Write(p)
	})
	if _, err := io.CopyN(output, response.Body, b.size-offset); err != nil {
		return fmt.Errorf("%w; run again to resume", cmp.Or(context.Cause(ctx), err))
	}
	return nil
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }
