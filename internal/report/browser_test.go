package report_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// A browser is one tab of headless Chromium, with notes of its requests and of its console.
type browser struct {
	ctx   context.Context
	mutex sync.Mutex
	notes []string
}

// newBrowser starts Chromium: $CHROMIUM, or one on the PATH. Without any, the test is skipped unless CI is set.
func newBrowser(t *testing.T) *browser {
	path := ""
	for _, name := range []string{os.Getenv("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if found, err := exec.LookPath(name); err == nil && path == "" {
			path = found
		}
	}
	if path == "" && os.Getenv("CI") == "" {
		t.Skip("Chromium is not installed")
	} else if path == "" {
		t.Fatal("Chromium is not installed")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.WindowSize(1230, 800), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.WSURLReadTimeout(2*time.Minute))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	b := &browser{ctx: ctx}
	err := chromedp.Listen(ctx, func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(e.Request.URL, "data:") {
			b.note(e.Request.URL)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err == nil && message.Type != chromedp.ConsoleDebug {
				b.note("on the console: " + message.String())
			}
		}
	}()
	return b
}

func (b *browser) note(text string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.notes = append(b.notes, text)
}

// heard returns the notes since it was last called.
func (b *browser) heard() []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	notes := slices.Clone(b.notes)
	b.notes = nil
	return notes
}

// A sighting is what testdata/inspect.js found on a page.
type sighting struct {
	State          string
	Plots, Sliders int
	Faults         []string
	Title, Text    string
}

// inspect opens a page, and moves every slider of every view. LEHR_SCREENSHOTS names a folder for pictures of the pages.
func (b *browser) inspect(t *testing.T, path string) sighting {
	t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 3*time.Minute)
	defer cancel()
	address := "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/")
	script, err := os.ReadFile("testdata/inspect.js")
	if err == nil {
		err = chromedp.Do(ctx, chromedp.Navigate(address))
	}
	if err != nil {
		t.Fatal(err)
	}
	seen, err := chromedp.Run(ctx, chromedp.Evaluate[sighting](string(script), chromedp.EvalAwaitPromise))
	if err != nil {
		t.Fatal(err)
	}
	if folder := os.Getenv("LEHR_SCREENSHOTS"); folder != "" {
		picture, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, filepath.Base(t.Name())+".png"), picture, 0o666)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if notes := b.heard(); !slices.Equal(notes, []string{address}) {
		t.Errorf("the browser should ask for the page alone and say nothing, but: %q", notes)
	}
	for _, fault := range seen.Faults {
		t.Error(fault)
	}
	if seen.State != "drawn" {
		t.Errorf("the page's state is %q", seen.State)
	}
	return seen
}
