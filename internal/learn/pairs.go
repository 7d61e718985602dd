package learn

import (
	"cmp"
	"errors"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

const (
	// MaxFileBytes is the size of the largest file that is learned from.
	//doc:limit Masking | Size of a blocked file that is learned from | It is skipped
	MaxFileBytes = 256 << 10
	//doc:limit Masking | Values looked at in one blocked file | The rest are skipped
	maxPairs = 2000
	// maxBrackets bounds the nesting of JSON, whose parser recurses.
	maxBrackets = 5000
	// maxValueBytes leaves out the source code and documents that build tools put in JSON.
	maxValueBytes = 16 << 10
)

// Pairs returns the values in a file as NAME=VALUE. It knows dotenv, INI, JSON and
// YAML. A file that holds one value or a private key gives that, under its own name.
// Other files, such as logs and source code, give nothing.
func Pairs(name string, content []byte) []string {
	content, _, _ = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), content) // neither decoder fails
	text := strings.TrimSpace(strings.ReplaceAll(string(content), "\r\n", "\n"))
	if text == "" || strings.Contains(text, "\x00") {
		return nil
	}
	if strings.Contains("\n"+text, "\n-----BEGIN") {
		return []string{"=" + text} // the masker tells a private key from a certificate
	}
	var found pairs
	if !found.addDocuments(text) {
		found.addSettings(text)
	}
	// One value may look like a setting, as base64 that ends in = does.
	if !strings.Contains(text, "\n") && (len(found) == 0 || text[0] != '{') {
		found.add(strings.TrimSuffix(path.Base(name), ".txt"), text)
	}
	return found
}

type pairs []string

func (p *pairs) add(name, value string) {
	if len(*p) < maxPairs && value != "" && len(value) <= maxValueBytes {
		*p = append(*p, strings.ReplaceAll(name, "=", "_")+"="+value)
	}
}

// addDocuments reports whether text is JSON or YAML that has keys.
func (p *pairs) addDocuments(text string) bool {
	var found pairs
	for decoder := yaml.NewDecoder(strings.NewReader(asYAML(text))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			*p = found
			return len(found) > 0
		} else if err != nil {
			return false
		}
		found.addNode("", "", &document)
	}
}

// asYAML rids JSON of the comments and escapes that YAML lacks. Other text is left as it is.
func asYAML(text string) string {
	if strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return text
	}
	document, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		return text
	}
	for v := range document.All() {
		if literal, ok := v.Value.(hujson.Literal); ok && literal.Kind() == '"' {
			v.Value = hujson.String(literal.String())
		}
	}
	document.Minimize()
	return document.String()
}

// addNode names each value by its key and the key above that, as in api.key.
func (p *pairs) addNode(parent, key string, node *yaml.Node) {
	switch node.Kind {
	case yaml.ScalarNode:
		if key != "" {
			p.add(strings.TrimPrefix(parent+"."+key, "."), node.Value)
		}
	case yaml.AliasNode:
		if node.Alias.Kind == yaml.ScalarNode { // any other has been visited where it is defined
			p.addNode(parent, key, node.Alias)
		}
	case yaml.MappingNode:
		var named string // as in {name: DB_PASSWORD, value: x}
		for member := range slices.Chunk(node.Content, 2) {
			switch name := member[0].Value; {
			case strings.Contains(name, "="): // a dotenv line with a colon in its value
			case name == "value" && named != "":
				p.addNode("", named, member[1])
			default:
				if name == "name" {
					named = member[1].Value
				}
				p.addNode(key, name, member[1])
			}
		}
	default:
		for _, item := range node.Content {
			p.addNode(parent, key, item)
		}
	}
}

var (
	// A setting's value may be quoted, and may then span lines.
	setting = regexp.MustCompile(`^(?:export\s+)?"?([\w@/][\w.\-/@\[\]]*(?::[\w.\-/]+)*)"?[ \t]*(?:=|: )[ \t]*` +
		`(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\n]*))[^\n]*`)
	sectionOrComment = regexp.MustCompile(`^(?:[#;]|\[[^\]\n]*\][ \t]*(?:\n|$))`)
	trailingComment  = regexp.MustCompile(`[ \t]+[#;].*`)
)

// addSettings reads dotenv and INI. It adds nothing if most lines are neither.
func (p *pairs) addSettings(text string) {
	var found pairs
	settings, others := 0, 0
	for ; text != "" && settings+others < maxPairs; text = strings.TrimSpace(text) {
		m := setting.FindStringSubmatch(text)
		if m == nil {
			if !sectionOrComment.MatchString(text) {
				others++
			}
			_, text, _ = strings.Cut(text, "\n")
			continue
		}
		settings, text = settings+1, text[len(m[0]):]
		name, bare := m[1], strings.TrimSpace(m[4])
		// Programs differ on escapes and on comments after a value, so both readings are kept.
		unescaped, _ := strconv.Unquote(`"` + m[2] + `"`)
		for _, value := range slices.Compact([]string{cmp.Or(m[2], m[3], bare), cmp.Or(unescaped, trailingComment.ReplaceAllString(bare, ""))}) {
			found.add(name, value)
		}
	}
	if settings >= others {
		*p = found
	}
}
