package yamltext

import (
	"errors"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func parseOne(t *testing.T, text string) *yaml.Node {
	t.Helper()
	docs, err := Parse([]byte(text))
	if err != nil || len(docs) != 1 {
		t.Fatalf("%q gives %d documents, %v", text, len(docs), err)
	}
	return docs[0]
}

const merges = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2} # note\nc:\n  <<: [*a, *b]\n  x: 3\n"

func TestExpandFollowsMergeRules(t *testing.T) {
	t.Parallel()
	root := parseOne(t, merges)
	if got, want := string(Encode(Expand(root))), "a: {x: 1, y: 1}\nb: {y: 2, z: 2}\nc:\n  x: 3\n  y: 1\n  z: 2\n"; got != want {
		t.Errorf("got:\n%s", got)
	}
	if Get(root, "c", "z").Value != "2" || Get(root, "c", "w", "v") != nil {
		t.Error("Get does not follow the merge")
	}
}

func TestBlockScalarsKeepTheirTabsAndNoBreakSpaces(t *testing.T) {
	t.Parallel()
	root := parseOne(t, "make: |\r\n  all:\r\n  \t# note\r\n  \techo\u00a0é\r\n")
	if got := Get(root, "make").Value; got != "all:\n\t# note\n\techo\u00a0é\n" {
		t.Errorf("got %q", got)
	}
}

func TestANoBreakSpaceAfterAnyKeyIsASpace(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"name", "vm.swappiness", "example.com/bind-address"} {
		if got := Get(parseOne(t, key+":\u00a0x\nb: 1\n"), key); got == nil || got.Value != "x" {
			t.Errorf("%s is %v", key, got)
		}
	}
}

func TestPastedTextKeepsTheNoBreakSpacesOfItsValues(t *testing.T) {
	t.Parallel()
	// _ is a no-break space of the layout, and ~ one of a value.
	const text = "a:_10~km_#_it's\nb:\n__-_c:_\"x,~y\"_\n_ _ d:_&d_{_e:_[1,_'2:~3'_],_f:_*d2_}\ng:_|_#_note\n__Note:~this\n____deeper\n"
	anchored := "z: &d2 1\n" + text
	pasted := parseOne(t, strings.NewReplacer("_", "\u00a0", "~", "\u00a0").Replace(anchored))
	clean := parseOne(t, strings.NewReplacer("_", " ", "~", "\u00a0").Replace(anchored))
	if got, want := string(Encode(Expand(pasted))), string(Encode(Expand(clean))); got != want {
		t.Errorf("got:\n%q\nwant:\n%q", got, want)
	}
}

func TestStrayTabsAreMendedOutsideBlockScalarsOnly(t *testing.T) {
	t.Parallel()
	const makefile = "all:\n\t# note\n\n\t\n\techo\n"
	for _, header := range []string{"|", "| # a remark", "!!str |+"} {
		text := "\t\na:\n\t# stray\n  - make: " + header + "\n      all:\n      \t# note\n\t\n      \t\n      \techo\n    b: 1\n    \t\n    \t# stray\n    c: 2\n\t"
		if got := Get(Get(parseOne(t, text), "a").Content[0], "make").Value; got != makefile {
			t.Errorf("after %s: got %q", header, got)
		}
	}
	if got := Get(parseOne(t, "a: |1\n   deep\n \t# note\nb: 1\n\t\n"), "a").Value; got != "  deep\n\t# note\n" {
		t.Errorf("with a given indent: got %q", got)
	}
}

func TestEncodeKeepsTextsOfSeveralLines(t *testing.T) {
	t.Parallel()
	for _, header := range []string{"|", "|+", "|2", ">", ">-", ">+", ">2"} {
		for _, body := range []string{"one\n  two\nthree", "one\n\ttwo", "\none", "  one\n  two", "one\n\n", "one  \ntwo"} {
			root := parseOne(t, "- a: "+header+strings.ReplaceAll("\n"+body, "\n", "\n    ")+"\n")
			was := *Get(root.Content[0], "a")
			if got := Get(parseOne(t, string(Encode(root))).Content[0], "a").Value; got != was.Value || Get(root.Content[0], "a").Style != was.Style {
				t.Errorf("%s %q comes back as %q, or its node was changed", header, was.Value, got)
			}
		}
	}
}

var malformed = map[string]Error{
	"a: 1\n\n\n\tb: 2\n":                   {Line: 4, Message: "indented with a tab"},
	"a:\n  b: 1\n  \tc: 2\n":               {Line: 3, Message: "indented with a tab"},
	"a: b: c\nd: 1\ne: |\n  x\n  \ty\n":    {Line: 1, Message: "mapping values are not allowed"},
	"a: 1\nb:\n  c: 1\n  'c': 2\n":         {Line: 4, Message: `"c" is set twice, first on line 3`},
	"a: 1\nb: “x: hunter2”\n":              {Line: 2, Message: "typographic quotes"},
	"a: 1\nb: \"hunter2”\n":                {Line: 2, Message: "typographic quotes"},
	"a: 1\n<<: defaults\n":                 {Line: 2, Message: "can merge only"},
	"a: 1\n\nb: *hunter2\n":                {Line: 3, Message: "no anchor"},
	"a: 1\nb: @hunter2\n":                  {Line: 2, Message: "reserved character"},
	"\xef\xbb\xbfa: 1\nb: hunter2\xff\n":   {Line: 2, Message: "not UTF-8"},
	"a: 1\n---\nb: 'hunter2\n":             {Line: 3, Message: "not valid YAML"},
	"a: &a\n  b: &b\n    <<: *a\n  c: 1\n": {Line: 2, Message: "nested more than 100"},
}

func TestErrorsNameTheLineAndNoValue(t *testing.T) {
	t.Parallel()
	for text, want := range malformed {
		_, err := Parse([]byte(text))
		got, ok := errors.AsType[*Error](err)
		if !ok || got.Line != want.Line || !strings.Contains(got.Message, want.Message) || strings.Contains(got.Message+got.Hint, "hunter2") {
			t.Errorf("%q gives %v, want %v", text, err, &want)
		}
	}
}

func TestSettingsInSmartQuotesOrPastTheLimitAreRefused(t *testing.T) {
	t.Parallel()
	keys := func(prefix string, n int) (text string) {
		for i := range n {
			text += prefix + strconv.Itoa(i) + ": 1, "
		}
		return text
	}
	for text, want := range map[string]string{
		"a: “10”": "typographic", "a: ‘b’": "typographic", "“a”: 1": "typographic", "a: [“b, c”]": "typographic", `a: „b"`: "typographic",
		"a: '“10”'": "", "a: “Hello”, she said": "", "a: it’s": "", "a: |\n  “b”": "",
		"a: {" + keys("k", 1000) + "}":                                        "",
		"a: {" + keys("k", 1001) + "}":                                        "a has more than the 1000",
		"a: [" + keys("k", 1001) + "]":                                        "a has more than the 1000",
		strings.Repeat("a: 1\n---\n", 1001):                                   "the file has more than the 1000",
		"x: &x {" + keys("x", 600) + "}\na: {<<: *x, " + keys("k", 600) + "}": "a has more than the 1000",
	} {
		if _, err := ParseSettings([]byte(text)); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, want %q", text, err, want)
		}
	}
}

// keysAreText is false where the library lets a merge override a mapping's own key, which YAML does not.
func keysAreText(n *yaml.Node) bool {
	for key, value := range Pairs(n) {
		if key.Tag != "!!str" || !keysAreText(value) {
			return false
		}
	}
	return true
}

// Whatever Parse lets through is safe to expand, and means what it means to the library.
func FuzzParse(f *testing.F) {
	f.Add(merges)
	f.Add("\xff\xfea\x00:\x00 \x001\x00")
	for text := range malformed {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		docs, err := Parse([]byte(text))
		if refusal, ok := errors.AsType[*Error](err); err != nil && (!ok || refusal.Hint == "") {
			t.Fatalf("%v is not an Error with a fix", err)
		}
		for _, doc := range docs {
			Encode(doc) // which must not panic
			var direct, expanded map[string]map[string]string
			if !keysAreText(doc) || doc.Decode(&direct) != nil {
				continue
			}
			if err := Expand(doc).Decode(&expanded); err != nil || !reflect.DeepEqual(direct, expanded) {
				t.Errorf("it means %v, and once expanded %v, %v", direct, expanded, err)
			}
		}
	})
}
