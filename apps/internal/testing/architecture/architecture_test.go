// Package architecture holds the code to the rules in docs/internals/architecture.md.
package architecture

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// areas is the order of imports: a package may import from its own area and from those after it.
var areas = []string{"app", "http", "operate", "pipeline", "crawler", "ledger", "people", "provider", "content", "platform"}

// steps meet only through the ledger and the queues.
var steps = []string{"pipeline/schedule", "pipeline/extract", "pipeline/dispatch", "pipeline/send", "pipeline/notify", "pipeline/watch"}

// sharedByProviders are the packages under provider/ that are not one.
var sharedByProviders = []string{"provider/email", "provider/oauth", "provider/push"}

// standAlone check the product, so they share no code with it.
var standAlone = []string{"testing/sandbox", "testing/testenv"}

const (
	module      = "github.com/drumbeat-mail/drumbeat/"
	mostMethods = 25
)

func under(pkg string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

func isProvider(pkg string) bool {
	return strings.HasPrefix(pkg, "provider/") && !under(pkg, sharedByProviders...)
}

// brokenRule says why one package may not import another, or is empty. Both are named from apps/internal, and programs from the root.
func brokenRule(from, to string) string {
	rank := func(pkg string) int {
		return slices.IndexFunc(areas, func(area string) bool { return under(pkg, area) })
	}
	switch {
	case under(from, standAlone...) && !under(to, "scripts/servers", "scripts/history") && !under(to, standAlone...):
		return "it checks the product, so it shares no code with it"
	case under(from, "testing", "scripts", "apps/sandbox"):
		return ""
	case under(to, "testing", "scripts"):
		return "test code is never linked into the product"
	case rank(to) < 0 || rank(from) < 0 && !under(from, "apps"):
		return "every package belongs to an area"
	case rank(to) < rank(from):
		return "imports go down the table of areas"
	case under(from, steps...) && under(to, steps...):
		return "steps do not import each other"
	case isProvider(to) && from != "app":
		return "only app imports a concrete provider"
	}
	return ""
}

type goPackage struct {
	ImportPath, Dir  string
	Imports, GoFiles []string
}

func (p goPackage) name() string { return shortName(p.ImportPath) }

func shortName(importPath string) string {
	return strings.TrimPrefix(strings.TrimPrefix(importPath, module), "apps/internal/")
}

var listPackages = sync.OnceValues(exec.Command("go", "list", "-json=ImportPath,Dir,Imports,GoFiles", module+"...").Output) //nolint:noctx // it is shared by the tests

func packages(t *testing.T) (all []goPackage) {
	listed, err := listPackages()
	for decoder := json.NewDecoder(strings.NewReader(string(listed))); err == nil && decoder.More(); {
		all = append(all, goPackage{})
		err = decoder.Decode(&all[len(all)-1])
	}
	if err != nil || len(all) < len(areas) {
		t.Fatalf("listed %d packages: %v", len(all), err)
	}
	return all
}

// inspect visits the syntax of all but the tests.
func inspect(t *testing.T, visit func(pkg string, node ast.Node)) {
	for _, p := range packages(t) {
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				visit(p.name(), node)
			}
		}
	}
}

// productStrings visits the string literals of the product.
func productStrings(t *testing.T, visit func(pkg, text string)) {
	inspect(t, func(pkg string, node ast.Node) {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING && !under(pkg, "testing", "scripts", "apps/sandbox") {
			text, _ := strconv.Unquote(literal.Value) // it has been parsed
			visit(pkg, text)
		}
	})
}

func TestImportsFollowTheRules(t *testing.T) {
	for _, p := range packages(t) {
		for _, imported := range p.Imports {
			if why := brokenRule(p.name(), shortName(imported)); strings.HasPrefix(imported, module) && why != "" {
				t.Errorf("%s imports %s, but %s", p.name(), shortName(imported), why)
			}
		}
	}
}

func TestEachRuleRefusesSomething(t *testing.T) {
	for _, pair := range [][2]string{
		{"ledger", "pipeline/send"}, {"pipeline/send", "pipeline/extract"}, {"operate", "provider/mailgun"}, {"apps/drumbeat", "testing/sandbox"},
		{"testing/sandbox", "content/message"}, {"util", "platform/clock"}, {"app", "util"},
	} {
		if brokenRule(pair[0], pair[1]) == "" {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}

func TestNoTypeExportsTooManyMethods(t *testing.T) {
	methods := map[string]int{}
	inspect(t, func(pkg string, node ast.Node) {
		if method, ok := node.(*ast.FuncDecl); ok && method.Recv != nil && method.Name.IsExported() {
			for part := range ast.Preorder(method.Recv.List[0].Type) {
				if receiver, ok := part.(*ast.Ident); ok {
					methods[pkg+"."+receiver.Name]++
					break
				}
			}
		}
	})
	if methods["ledger.Runs"] == 0 {
		t.Fatal("no methods were counted")
	}
	for name, count := range methods {
		if count > mostMethods {
			t.Errorf("%s exports %d methods, and %d is the most; split it", name, count, mostMethods)
		}
	}
}

func TestPatternsAreCompiledOnFirstUse(t *testing.T) {
	var compilers []string
	inspect(t, func(pkg string, node ast.Node) {
		if name, ok := node.(*ast.SelectorExpr); ok && name.Sel.Name == "MustCompile" && !under(pkg, "testing", "scripts", "apps/sandbox") {
			compilers = append(compilers, pkg)
		}
	})
	if !slices.Equal(compilers, []string{"platform/lazyregexp"}) {
		t.Errorf("%v call MustCompile, which slows every start-up; use lazyregexp.New", compilers)
	}
}

func TestOneStatementPausesARun(t *testing.T) {
	pauses, count := regexp.MustCompile(`SET\s+(\w+ = [^,\n]*,\s*)*state = 'paused'`), 0
	productStrings(t, func(_, text string) { count += len(pauses.FindAllString(text, -1)) })
	if count != 1 {
		t.Errorf("%d statements pause a run; give the ledger's one a new cause instead", count)
	}
}

func TestNoProviderIsNamedOutsideItsFolder(t *testing.T) {
	folders := map[string]string{}
	for _, p := range packages(t) {
		if isProvider(p.name()) {
			folders[path.Base(p.name())] = p.name()
		}
	}
	// These are also the names of a channel, and of the platforms in the view of devices.
	for _, name := range []string{"webhook", "apns", "fcm"} {
		delete(folders, name)
	}
	if len(folders) == 0 {
		t.Fatal("no provider was found")
	}
	productStrings(t, func(pkg, text string) {
		if folder := folders[text]; folder != "" && folder != pkg {
			t.Errorf("%s has the name %q; ask the provider's descriptor instead", pkg, text)
		}
	})
}
