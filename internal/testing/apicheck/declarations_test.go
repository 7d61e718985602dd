package apicheck

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// surface is what packages export.
type surface struct {
	// lines holds one declaration each. Any change that can break a caller
	// changes or removes a line; names of parameters are left out.
	lines []string
	// mentions maps the path of each package that a declaration names to such a declaration.
	mentions map[string]string
	// hidden holds the unexported types that declarations name.
	hidden []string

	pkg *types.Package
	at  string
}

func surfaceOf(packages ...*types.Package) *surface {
	s := &surface{mentions: map[string]string{}}
	for _, s.pkg = range packages {
		for _, name := range s.pkg.Scope().Names() {
			if object := s.pkg.Scope().Lookup(name); object.Exported() {
				s.at = short(s.pkg.Path()) + "." + name
				s.declare(object)
			}
		}
	}
	slices.Sort(s.lines)
	return s
}

func (s *surface) add(format string, args ...any) {
	s.lines = append(s.lines, short(s.pkg.Path())+": "+fmt.Sprintf(format, args...))
}

func (s *surface) declare(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		s.add("const %s %s = %s", object.Name(), s.text(object.Type()), object.Val().ExactString())
	case *types.Var:
		s.add("var %s %s", object.Name(), s.text(object.Type()))
	case *types.Func:
		s.add("func %s%s", object.Name(), s.signature(object.Signature()))
	case *types.TypeName:
		if object.IsAlias() {
			s.add("type %s = %s", object.Name(), s.text(types.Unalias(object.Type())))
		} else {
			s.declareType(object.Name(), object.Type().(*types.Named))
		}
	}
}

func (s *surface) declareType(name string, named *types.Named) {
	head := name + s.typeParams(named.TypeParams())
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		s.add("type %s struct", head)
		if types.Comparable(named) { // a further field could keep it from being a map's key
			s.add("type %s is comparable", name)
		}
		s.declareFields(name, underlying)
	case *types.Interface:
		// One line, since a method more breaks those who implement it.
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name()+s.signature(method.Signature()))
		}
		s.add("type %s interface { %s }", head, strings.Join(methods, "; "))
		return
	default:
		s.add("type %s %s", head, s.text(underlying))
	}
	onValue := types.NewMethodSet(named)
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if f := method.Obj().(*types.Func); f.Exported() {
			receiver := name
			if onValue.Lookup(f.Pkg(), f.Name()) == nil {
				receiver = "*" + name
			}
			s.add("method (%s) %s%s", receiver, f.Name(), s.signature(f.Signature()))
		}
	}
}

func (s *surface) declareFields(owner string, fields *types.Struct) {
	for field := range fields.Fields() {
		promoted, isStruct := field.Type().Underlying().(*types.Struct)
		switch {
		case field.Exported() && field.Embedded():
			s.add("field %s embeds %s", owner, s.text(field.Type()))
		case field.Exported():
			s.add("field %s.%s %s", owner, field.Name(), s.text(field.Type()))
		case field.Embedded() && isStruct:
			s.declareFields(owner, promoted)
		}
	}
}

func (s *surface) typeParams(params *types.TypeParamList) string {
	var texts []string
	for param := range params.TypeParams() {
		texts = append(texts, param.Obj().Name()+" "+s.text(param.Constraint()))
	}
	if texts == nil {
		return ""
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

func (s *surface) signature(f *types.Signature) string {
	texts := func(tuple *types.Tuple) (list []string) {
		for v := range tuple.Variables() {
			list = append(list, s.text(v.Type()))
		}
		return list
	}
	params, results := texts(f.Params()), texts(f.Results())
	if f.Variadic() {
		params[len(params)-1] = "..." + strings.TrimPrefix(params[len(params)-1], "[]")
	}
	text := s.typeParams(f.TypeParams()) + "(" + strings.Join(params, ", ") + ")"
	if len(results) > 1 {
		return text + " (" + strings.Join(results, ", ") + ")"
	}
	return strings.TrimSpace(text + " " + strings.Join(results, ""))
}

func (s *surface) text(t types.Type) string {
	switch t := t.(type) {
	case *types.Signature:
		return "func" + s.signature(t)
	case *types.Pointer:
		return "*" + s.text(t.Elem())
	case *types.Slice:
		return "[]" + s.text(t.Elem())
	case *types.Map:
		return "map[" + s.text(t.Key()) + "]" + s.text(t.Elem())
	case *types.Named:
		if t.Obj().Pkg() != nil && !t.Obj().Exported() {
			s.hidden = append(s.hidden, s.at+" names the unexported "+t.Obj().Name())
		}
	}
	return types.TypeString(t, func(other *types.Package) string {
		if other == s.pkg {
			return ""
		}
		s.mentions[other.Path()] = s.at
		return other.Name()
	})
}
