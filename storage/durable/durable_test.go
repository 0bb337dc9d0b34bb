package durable_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
	"github.com/holdfast/holdfast/storage/durable"
)

func TestAFileOutlastsAPowerCutAndAFailedReplacement(t *testing.T) {
	disk := testbed.Mount(t, testbed.Ext4, 32<<20)
	path := filepath.Join(disk.Dir, "file")
	testbed.Check(t, durable.Replace(path, []byte("first")))
	testbed.Check(t, durable.Replace(path, []byte("second")))
	disk.PowerCut()
	if err := durable.Replace(path, make([]byte, 64<<20)); err == nil {
		t.Error("more was written than the disk holds")
	}
	if text, err := os.ReadFile(path); string(text) != "second" {
		t.Errorf("the file holds %.20q: %v", text, err)
	}
	if left, _ := filepath.Glob(filepath.Join(disk.Dir, ".*")); len(left) > 0 {
		t.Errorf("%q is left behind", left)
	}
}
