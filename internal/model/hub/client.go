// Package hub downloads models from the Hugging Face Hub, into the cache that its own clients use.
package hub

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	defaultEndpoint = "https://huggingface.co"
	defaultTimeout  = 10 * time.Second
)

// A Client talks to one hub and fills one cache.
type Client struct {
	endpoint, token, cache string
	offline, hideProgress  bool
	// infoTimeout bounds a request for a listing or for a file's digest. stallTimeout bounds each
	// pause in a download.
	infoTimeout, stallTimeout time.Duration
	progress                  io.Writer
}

// FromEnvironment reads the HF_* variables. Progress goes to the given writer.
func FromEnvironment(progress io.Writer) (*Client, error) {
	home := expandHome(os.Getenv("HF_HOME"))
	if home == "" {
		home = filepath.Join(expandHome(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache")), "huggingface")
	}
	cache := cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub"))
	cache = expandHome(cache)
	if strings.HasPrefix(cache, "~") {
		return nil, errors.New("no home folder for the Hugging Face cache; set HF_HOME")
	}
	return &Client{
		endpoint:     strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), defaultEndpoint), "/"),
		token:        readToken(home),
		cache:        cache,
		offline:      isSet("HF_HUB_OFFLINE"),
		hideProgress: isSet("HF_HUB_DISABLE_PROGRESS_BARS"),
		infoTimeout:  timeout("HF_HUB_ETAG_TIMEOUT"),
		stallTimeout: timeout("HF_HUB_DOWNLOAD_TIMEOUT"),
		progress:     progress,
	}, nil
}

func readToken(home string) string {
	if isSet("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
		return ""
	}
	path := expandHome(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home, "token")))
	saved, _ := os.ReadFile(path) // most users have none
	return strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), string(saved)))
}

func expandHome(path string) string {
	rest, isUnderHome := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); err == nil && isUnderHome {
		return filepath.Join(home, rest)
	}
	return path
}

func isSet(variable string) bool {
	return slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(os.Getenv(variable)))
}

// timeout reads a variable that holds a number of seconds.
func timeout(variable string) time.Duration {
	if seconds, err := strconv.ParseInt(os.Getenv(variable), 10, 32); err == nil && seconds > 0 {
		return time.Duration(seconds) * time.Second
	}
	return defaultTimeout
}
