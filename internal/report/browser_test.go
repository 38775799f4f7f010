package report_test

import (
	"context"
	"fmt"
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

// A browser is one tab of headless Chromium, with all that its pages should not have done.
type browser struct {
	ctx        context.Context
	mutex      sync.Mutex
	complaints []string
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
		if e, ok := event.(*network.EventRequestWillBeSent); ok && e.Request.URL != e.DocumentURL && !strings.HasPrefix(e.Request.URL, "data:") {
			b.complain("a request for " + e.Request.URL)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err == nil && message.Source != "rendering" && !strings.HasPrefix(message.Text, "Canvas2D") {
				b.complain("on the console: " + message.String())
			}
		}
	}()
	return b
}

func (b *browser) complain(text string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.complaints = append(b.complaints, text)
}

// heard returns the complaints since it was last called.
func (b *browser) heard() []string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	complaints := slices.Clone(b.complaints)
	b.complaints = nil
	return complaints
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
	script, err := os.ReadFile("testdata/inspect.js")
	if err == nil {
		err = chromedp.Do(ctx, chromedp.Navigate("file:///"+strings.TrimPrefix(filepath.ToSlash(path), "/")))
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
			err = os.WriteFile(filepath.Join(folder, fmt.Sprint(filepath.Base(t.Name()), ".png")), picture, 0o666)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, fault := range append(seen.Faults, b.heard()...) {
		t.Error(fault)
	}
	if seen.State != "drawn" {
		t.Errorf("the page's state is %q", seen.State)
	}
	return seen
}
