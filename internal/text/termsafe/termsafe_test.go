package termsafe

import "testing"

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ name, got, want string }{
		{"plain", Line("héllo 世界"), "héllo 世界"},
		{"escape sequence", Line("a\x1b[2Kb"), `a\x1b[2Kb`},
		{"carriage return", Text("a\rb\n\tc"), "a\\rb\n\tc"},
		{"newline in a line", Line("a\nb"), `a\nb`},
		{"bidi override", Text("a\u202eb"), `a\u202eb`},
		{"invisible filler", Text("a\u3164b"), `a\u3164b`},
		{"invalid UTF-8", Line("a\x9bb"), `a\x9bb`},
		{"word boundaries", Argv([]string{"rm", "a b", "", "c\nd"}), `rm "a b" "" "c\nd"`},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, c.got, c.want)
		}
	}
}
