package yamltext

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

type holder struct {
	Text  string            `yaml:"text"`
	List  []string          `yaml:"list"`
	Map   map[string]string `yaml:"map"`
	Inner []holder          `yaml:"inner,omitempty"`
}

func TestEveryStringReadsBackTheSame(t *testing.T) {
	t.Parallel()
	parts := []string{
		"\t", "\n", " ", "\r", "\x00", "\x1b", "\xe4", "\u0085", "\u2028", "\ufeff", "\u00a0", "é", "😀", "a", "#", ":", "-", "'", `"`, `\`,
		"<<", "---", "null", "~", "no", "1", "[", ",", "|", "2001-01-01", strings.Repeat("long ", 40),
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		text := ""
		for range random.IntN(5) {
			text += parts[random.IntN(len(parts))]
		}
		want := holder{Text: text, List: []string{text}, Map: map[string]string{text: text}}
		want.Inner = []holder{want}
		encoded, err := Marshal(want)
		var got holder
		if err != nil || yaml.Unmarshal(encoded, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("Marshal writes %q as %q, %v", text, encoded, err)
		}
		var list []string
		if encoded = Encode(listOf(String(text))); yaml.Unmarshal(encoded, &list) != nil || list[0] != text {
			t.Fatalf("Encode writes %q as %q", text, encoded)
		}
	}
}

func TestMarshalWritesBlocksAndReportsErrors(t *testing.T) {
	t.Parallel()
	got, err := Marshal(holder{Text: "one\ntwo\n", List: []string{"https://a.example", "no", "1"}})
	if want := "text: |\n  one\n  two\nlist:\n  - https://a.example\n  - \"no\"\n  - \"1\"\nmap: {}\n"; err != nil || string(got) != want {
		t.Errorf("got %v:\n%s", err, got)
	}
	if _, err := Marshal(&yaml.Node{Kind: 99}); err == nil {
		t.Error("a node of no kind gives no error")
	}
}
