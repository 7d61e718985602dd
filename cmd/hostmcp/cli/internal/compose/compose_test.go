package compose

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/hostmcp/hostmcp/internal/files/glob"
)

func TestContainers(t *testing.T) {
	const api = "services:\n  api: {image: x}\n"
	for name, c := range map[string]struct {
		files         map[string]string
		project, want string
	}{
		"no file":       {},
		"directory":     {files: map[string]string{"docker-compose.yml": api}, want: "myshopv2-api-1"},
		"BOM and CRLF":  {files: map[string]string{"compose.yml": "\ufeffname: shop\r\nservices:\r\n  api:\r\n"}, want: "shop-api-1"},
		"dotenv":        {files: map[string]string{"compose.yaml": "name: shop\n" + api, ".env": "A=1\r\nCOMPOSE_PROJECT_NAME=\"dot\"\r\n"}, want: "dot-api-1"},
		"environment":   {files: map[string]string{"compose.yaml": api, ".env": "COMPOSE_PROJECT_NAME=dot"}, project: "env", want: "env-api-1"},
		"first file":    {files: map[string]string{"compose.yaml": "name: a\n" + api, "docker-compose.yml": "name: b\n" + api}, want: "a-api-1"},
		"override":      {files: map[string]string{"compose.yaml": "name: a\n" + api, "compose.override.yaml": "services: {api: {container_name: web}, db: {}}"}, want: "web a-db-1"},
		"defaults":      {files: map[string]string{"compose.yaml": "name: ${N:-my-app}\nservices: {a: {container_name: '${COMPOSE_PROJECT_NAME}_x'}}"}, want: "my-app_x"},
		"secret":        {files: map[string]string{"compose.yaml": "services: {a: {container_name: 'x${PASSWORD}'}}", ".env": "PASSWORD=value"}},
		"unknown name":  {files: map[string]string{"compose.yaml": "name: x${N}\n" + api}},
		"planted globs": {files: map[string]string{"compose.yaml": `services: {"*": {}, a: {container_name: "prod*"}, b: {container_name: "x\"]"}}`}},
	} {
		dir := filepath.Join(t.TempDir(), "My Shop.v2")
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		for file, text := range c.files {
			if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		containers, err := Containers(dir, c.project)
		var names []string
		for _, container := range containers {
			names = append(names, container.Name)
		}
		if got := strings.Join(names, " "); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, c.want)
		}
	}
}

func FuzzPatternsAreNarrow(f *testing.F) {
	f.Add("name: shop\nservices: {api: {}, db: {container_name: '${X:-db}'}}")
	f.Add("name: '*'\nservices: {'{a,b}': {}, '*': {container_name: '?'}}")
	f.Fuzz(func(t *testing.T, text string) {
		var parsed file
		if yaml.Unmarshal([]byte(text), &parsed) != nil {
			return
		}
		for _, c := range containersOf(expand(parsed.Name, ""), []file{parsed}) {
			if pattern := glob.Name(c.Pattern); !pattern.Match(c.Name) || pattern.Match("other"+c.Name) {
				t.Errorf("%+v", c)
			}
		}
	})
}
