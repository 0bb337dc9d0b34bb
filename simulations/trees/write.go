package trees

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Write creates files with the given contents, and the directories above them. A path that ends in "/" is a directory.
func Write(t testing.TB, root string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		dir, _ := filepath.Split(name)
		err := os.MkdirAll(filepath.Join(root, dir), 0o755)
		if err == nil && !strings.HasSuffix(name, "/") {
			err = os.WriteFile(filepath.Join(root, name), []byte(content), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Noise returns bytes that do not compress, the same for the same seed.
func Noise(seed uint64, size int) []byte {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(key).Read(data) // never fails
	return data
}

// The extended attributes that hold access control lists.
const (
	AccessACL  = "system.posix_acl_access"
	DefaultACL = "system.posix_acl_default"
)

// ACL returns the value of an access control list that lets one more user read.
func ACL(uid uint32) []byte {
	const owner, user, group, mask, other, nobody = 0x01, 0x02, 0x04, 0x10, 0x20, 1<<32 - 1
	value := binary.LittleEndian.AppendUint32(nil, 2)
	for _, rule := range [][3]uint32{{owner, 7, nobody}, {user, 4, uid}, {group, 5, nobody}, {mask, 5, nobody}, {other, 0, nobody}} {
		value = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(value, rule[0]|rule[1]<<16), rule[2])
	}
	return value
}
