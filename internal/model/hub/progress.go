package hub

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// newProgressBar returns a bar that draws on a terminal. Elsewhere, as in a log, it writes one line
// and returns a bar that draws nothing.
func (c *Client) newProgressBar(b blob, offset int64) *progressbar.ProgressBar {
	output := c.progress
	switch {
	case c.hideProgress:
		output = io.Discard
	case !isTerminal(output):
		fmt.Fprintf(output, "downloading %q (%s)\n", b.name, humanize.Bytes(uint64(b.size)))
		output = io.Discard
	}
	bar := progressbar.NewOptions64(b.size,
		progressbar.OptionSetWriter(output),
		progressbar.OptionSetDescription(strconv.Quote(b.name)),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionOnCompletion(sync.OnceFunc(func() { fmt.Fprintln(output) })))
	_ = bar.Set64(offset)
	return bar
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
