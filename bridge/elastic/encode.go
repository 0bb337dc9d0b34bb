package elastic

import (
	"encoding/json"
	"strconv"
)

// An object is a JSON object that is being written. Bulk requests are written with it, since encoding/json's reflection
// was most of what a document cost. The result is the same to the byte.
type object []byte

// plain has the bytes that encoding/json leaves as they are, wherever they stand.
var plain = func() (is [256]bool) {
	for c := ' '; c <= '~'; c++ {
		is[c] = c != '"' && c != '\\' && c != '<' && c != '>' && c != '&'
	}
	return is
}()

func (o object) open() object  { return append(o, '{') }
func (o object) close() object { return append(o, '}') }

func (o object) key(name string) object {
	if o[len(o)-1] != '{' {
		o = append(o, ',')
	}
	return append(append(append(o, '"'), name...), '"', ':')
}

func (o object) number(name string, value uint64) object {
	return strconv.AppendUint(o.key(name), value, 10)
}

func (o object) text(name, value string) object {
	o = o.key(name)
	for i := range len(value) {
		if !plain[value[i]] {
			quoted, _ := json.Marshal(value) // a string always encodes
			return append(o, quoted...)
		}
	}
	return append(append(append(o, '"'), value...), '"')
}

func (o object) optional(name, value string) object {
	if value == "" {
		return o
	}
	return o.text(name, value)
}

func (o object) facts(f *Facts) object {
	return o.text("host", f.Host).text("dataset", f.Dataset).
		text("path", f.Path).optional("path_base64", f.PathBase64).text("parent", f.Parent).text("name", f.Name).text("extension", f.Extension).
		text("type", f.Type).number("size", f.Size).number("allocated", f.Allocated).
		number("uid", uint64(f.UID)).number("gid", uint64(f.GID)).text("owner", f.Owner).text("group", f.Group).text("mode", f.Mode).
		number("inode", f.Inode).number("links", uint64(f.Links)).
		text("mtime", f.Mtime).text("ctime", f.Ctime).optional("btime", f.Btime).optional("atime", f.Atime)
}

// appendTo appends the operation's lines of a bulk request.
func (p *Operation) appendTo(body []byte) []byte {
	verb := "index"
	if p.Document == nil {
		verb = "delete"
	}
	// "external_gte" takes the same version again, which makes a batch safe to repeat.
	body = append(object(body).open().key(verb).open().optional("_index", p.Index).text("_id", p.ID).
		number("version", p.Version).text("version_type", "external_gte").close().close(), '\n')
	if d := p.Document; d != nil {
		body = append(object(body).open().facts(&d.Facts).text("snapshot", d.Snapshot).text("change", d.Change).
			optional("from", d.From).optional("time", d.Time).close(), '\n')
	}
	return body
}
