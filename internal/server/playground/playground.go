// Package playground holds the page that `wasmsample serve` has at /. It is plain modules, with no build step.
package playground

import (
	"embed"
	"io/fs"
	"path"
)

// Policy lets the page reach only its own server, and write no markup from a string.
const Policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed web
var web embed.FS

// contentTypes are fixed, since a system's own table can be wrong, and a browser then refuses the module.
var contentTypes = map[string]string{
	".html": "text/html",
	".js":   "text/javascript",
	".css":  "text/css",
	".svg":  "image/svg+xml",
}

// File returns one of the page's files, with its content type.
func File(name string) (content []byte, contentType string, err error) {
	content, err = fs.ReadFile(web, "web/"+name)
	return content, contentTypes[path.Ext(name)] + "; charset=utf-8", err
}
