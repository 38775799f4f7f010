package cli

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]int64{
		"8GB": 8e9, "1.5 gb": 15e8, "512MiB": 512 << 20, "2G": 2 << 30, "1e6": 1e6, "100B": 100,
		"": 0, "GB": 0, "-1GB": 0, "8GG": 0, "1e30": 0, "nan": 0,
	} {
		if got, err := parseBytes(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q gives %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestDigitsFollowTheUncertainty(t *testing.T) {
	for uncertainty, want := range map[float64]string{3e-5: "12.345679", 0.02: "12.346", 50: "12.35", 0: "12.3456789012"} {
		if got := within(12.345678901234, &uncertainty); got != want {
			t.Errorf("within %v: got %s, want %s", uncertainty, got, want)
		}
	}
}

func TestTableAlignsByCharacters(t *testing.T) {
	var out text
	out.table([][]string{{"θ", "value"}, {"0.25", printable("a\x1b[2J"), "stop"}})
	if want := "θ     value\n0.25  \"a\\x1b[2J\"  stop\n"; out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}

func TestPanicBecomesAnError(t *testing.T) {
	t.Setenv("LEHR_DEBUG", "")
	broken := &cobra.Command{Run: func(*cobra.Command, []string) { panic("oops") }}
	broken.SetArgs([]string{})
	if _, err := execute(t.Context(), broken); err == nil || !strings.Contains(err.Error(), "internal error: oops") {
		t.Errorf("got %v", err)
	}
}

func TestInterruptedJobSaysSo(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var stdout, stderr bytes.Buffer
	status := Run(ctx, []string{"solve", "testdata/files/toll.toml"}, &stdout, &stderr)
	if status != statusFailed || stdout.Len() > 0 || !strings.Contains(stderr.String(), "interrupted") {
		t.Errorf("status %d, output %q, message %q", status, &stdout, &stderr)
	}
}
