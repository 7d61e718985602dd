package mcpserver

import (
	"bufio"
	"strings"
	"testing"
)

func TestALineThatIsTooLargeIsRefusedByItsID(t *testing.T) {
	params := `"params":{"id":1,"a":["}\"]\\",{"content":"` + strings.Repeat("x", maxMessageBytes) + `"}]}`
	for line, want := range map[string]any{
		`{"id":7,` + params + `}`:      int64(7),
		`{` + params + `, "id": "a}"}`: "a}",
		`{` + params + `}`:             nil,
		`[{"id":7,` + params + `}]`:    nil,
	} {
		_, refused, err := readLine(bufio.NewReader(strings.NewReader(line + "\n")))
		if err != nil || refused == nil || refused.id.Raw() != want {
			t.Errorf("%.20s: got %+v, %v; want a refusal with the id %v", line, refused, err, want)
		}
	}
}
