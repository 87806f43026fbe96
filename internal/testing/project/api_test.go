package project

import (
	"cmp"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ledgerstore/ledgerstore/internal/testing/promises"
)

// A name is promised once the manual has shown it, and stays so if a later page leaves it out.
func TestAPIOnlyGrows(t *testing.T) {
	const record = "testdata/api.txt"
	shown, promised := wordsOfTheManual(t), strings.Split(read(t, record), "\n")
	qualifiedName := regexp.MustCompile(`^[\w/.]+\.(\w+)`)
	promises.Check(t, record, slices.DeleteFunc(features(t), func(line string) bool {
		return !shown[qualifiedName.FindStringSubmatch(line)[1]] && !slices.Contains(promised, line)
	}))
}

// A public type may be defined as an internal one that has no exported fields, since a caller then sees nothing of it.
func TestNoSignatureNamesAnInternalType(t *testing.T) {
	for _, line := range features(t) {
		if strings.Contains(line, module+"internal/") {
			t.Errorf("a caller cannot name the internal type in\n\t%s", line)
		}
	}
}

// wordsOfTheManual returns the words in the code of the README, the pages and the example programs.
func wordsOfTheManual(t *testing.T) map[string]bool {
	code, word := regexp.MustCompile("(?s)```.*?```|`[^`]*`"), regexp.MustCompile(`\w+`)
	words := map[string]bool{}
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/examples/*/*.go"} {
		paths, _ := filepath.Glob("../../../" + pattern) // it fails only for a malformed pattern
		if len(paths) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		for _, path := range paths {
			text := read(t, path)
			if strings.HasSuffix(path, ".md") {
				text = strings.Join(code.FindAllString(text, -1), " ")
			}
			for _, w := range word.FindAllString(text, -1) {
				words[w] = true
			}
		}
	}
	return words
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func features(t *testing.T) (lines []string) {
	args := []string{"-export", "-deps"}
	for _, name := range public {
		args = append(args, module+name)
	}
	exports := map[string]string{}
	for _, p := range goList(t, args...) {
		exports[p.ImportPath] = p.Export
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, name := range public {
		p, err := packages.Import(module + name)
		if err != nil {
			t.Fatal(err)
		}
		rename := aliasNames(p)
		for _, member := range p.Scope().Names() {
			if object := p.Scope().Lookup(member); object.Exported() {
				if named, ok := moved(object); ok {
					lines = append(lines, name+"."+member+" = "+spell(named))
				}
				for _, feature := range describe(object) {
					lines = append(lines, name+"."+member+rename(feature))
				}
			}
		}
	}
	return lines
}

// moved returns the type behind an alias, if it is one of this module's. To a caller it is still the alias's own type.
func moved(object types.Object) (*types.Named, bool) {
	alias, ok := object.(*types.TypeName)
	if !ok || !alias.IsAlias() {
		return nil, false
	}
	named, ok := types.Unalias(alias.Type()).(*types.Named)
	return named, ok && named.Obj().Pkg() != nil && strings.HasPrefix(named.Obj().Pkg().Path(), module)
}

// aliasNames returns a function that spells each moved type by its alias in p, so that a move changes no line.
func aliasNames(p *types.Package) func(string) string {
	aliases := map[string]string{}
	for _, member := range p.Scope().Names() {
		if named, ok := moved(p.Scope().Lookup(member)); ok {
			aliases[spell(named)] = p.Name() + "." + member
		}
	}
	qualified := regexp.MustCompile(`\w+\.\w+`)
	return func(feature string) string {
		return qualified.ReplaceAllStringFunc(feature, func(name string) string { return cmp.Or(aliases[name], name) })
	}
}

// describe returns what follows an object's name in each of its lines.
func describe(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf(" const %s = %v", spell(object.Type()), object.Val())}
	case *types.TypeName:
		if named, ok := object.Type().(*types.Named); ok {
			return describeType(named)
		}
		if named, ok := moved(object); ok {
			return describeType(named)
		}
		return []string{" = " + spell(types.Unalias(object.Type()))}
	default:
		return []string{" " + spell(object.Type())}
	}
}

func describeType(named *types.Named) (lines []string) {
	head := spellTypeParams(named.TypeParams()) + " type "
	switch underlying := named.Underlying().(type) {
	case *types.Interface:
		// All on one line, since one more method breaks whoever implements it.
		var members []string
		for method := range underlying.Methods() {
			members = append(members, method.Name()+" "+spell(method.Type()))
		}
		if !underlying.IsMethodSet() {
			members = append(members, spell(underlying.EmbeddedType(0)))
		}
		return []string{head + "interface{" + strings.Join(members, "; ") + "}"}
	case *types.Struct:
		lines = append(lines, head+"struct")
		open := false
		for field := range underlying.Fields() {
			if field.Exported() {
				lines, open = append(lines, "."+field.Name()+" "+spell(field.Type())), true
			}
		}
		if open && types.Comparable(named) {
			lines = append(lines, " is comparable")
		}
	default:
		lines = append(lines, head+spell(underlying))
	}
	onValue := types.NewMethodSet(named)
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if name := method.Obj().Name(); method.Obj().Exported() {
			receiver := "pointer"
			if onValue.Lookup(nil, name) != nil {
				receiver = "value"
			}
			lines = append(lines, fmt.Sprintf(".%s %s method %s", name, receiver, spell(method.Type())))
		}
	}
	return lines
}

// spell writes a type without the names of parameters, which callers cannot depend on.
func spell(t types.Type) string {
	signature, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, qualifier)
	}
	list := func(tuple *types.Tuple) string {
		var spelled []string
		for v := range tuple.Variables() {
			spelled = append(spelled, spell(v.Type()))
		}
		return "(" + strings.Join(spelled, ", ") + ")"
	}
	text := "func" + spellTypeParams(signature.TypeParams()) + list(signature.Params())
	if signature.Variadic() {
		text += "..."
	}
	return text + " " + list(signature.Results())
}

// qualifier gives an internal package its whole path, so that it stands out.
func qualifier(p *types.Package) string {
	if strings.HasPrefix(p.Path(), module+"internal/") {
		return p.Path()
	}
	return p.Name()
}

func spellTypeParams(params *types.TypeParamList) (text string) {
	for param := range params.TypeParams() {
		text += "[" + spell(param) + " " + spell(param.Constraint()) + "]"
	}
	return text
}
