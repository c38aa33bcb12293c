package meter

// An Import names a function that a module needs.
type Import struct{ Module, Name string }

func (i Import) String() string { return i.Module + "." + i.Name }

// Imports lists a module's imports, up to the first that is malformed or is not a function. It
// checks nothing else, and its cost is bounded by the length of code.
func Imports(code []byte) (imports []Import) {
	_ = refused(func() { // whatever compiles the module reports it
		r := &reader{data: code}
		for r.bytes(uint32(len(header))); !r.done(); {
			id := r.byte()
			if body := r.part(); id == importSection {
				for range body.count("imports", maxImports) {
					imports = append(imports, Import{body.name(), body.name()})
					if body.byte() != functionKind {
						return
					}
					body.u32()
				}
				return
			}
		}
	})
	return imports
}
