package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// progressDelay keeps quick jobs silent, and slow ones from flickering.
const progressDelay = 250 * time.Millisecond

// A progress keeps one line of a terminal up to date.
type progress struct {
	terminal *os.File
	began    time.Time

	mu     sync.Mutex
	latest string
	timer  *time.Timer // running while latest waits to be drawn
	drawn  int         // the width of what is on the line
}

// newProgress returns nil unless w is a terminal.
func newProgress(w io.Writer) *progress {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return &progress{terminal: file, began: time.Now()}
	}
	return nil
}

func (p *progress) show(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest = line; p.timer != nil {
		return
	}
	p.timer = time.AfterFunc(progressDelay, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.timer != nil {
			p.timer = nil
			p.draw(fmt.Sprintf("%.0f s  %s", time.Since(p.began).Seconds(), p.latest))
		}
	})
}

// clear erases the line. A nil progress has none.
func (p *progress) clear() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
	if p.drawn > 0 {
		p.draw("")
	}
}

// draw overwrites the line with spaces rather than escape codes, which not every console knows.
func (p *progress) draw(line string) {
	runes := []rune(line)
	if width, _, err := term.GetSize(int(p.terminal.Fd())); err == nil && width > 1 {
		runes = runes[:min(len(runes), width-1)]
	}
	_, _ = fmt.Fprintf(p.terminal, "\r%-*s\r", p.drawn, string(runes)) // progress is not worth failing for
	p.drawn = len(runes)
}
