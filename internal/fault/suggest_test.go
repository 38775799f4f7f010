package fault

import "testing"

func TestSuggest(t *testing.T) {
	known := []string{"x", "y", "sigma", "discount", "reflect", "K", "μ"}
	for name, want := range map[string]string{
		"sigam": "sigma", "Sigma": "sigma", "sigma2": "sigma", "discuont": "discount", "reflecting": "reflect", "k": "K",
		"\u00b5": "μ", "z": "", "rho": "", "x": "", "": "",
	} {
		if want != "" {
			want = `; did you mean "` + want + `"?`
		}
		if got := Suggest(name, known); got != want {
			t.Errorf("Suggest(%q) = %q, want %q", name, got, want)
		}
	}
}
