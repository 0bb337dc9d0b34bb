package eventstore_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/bridge/eventstore"
	"github.com/holdfast/holdfast/events"
)

func TestASecondHostUnderOneNameIsKeptOut(t *testing.T) {
	first, server := copiedHost(t)
	second := newHost(t, server, "fs1")
	second.work(10)
	if status := second.isBlocked(first.journal.ID().String()); !errors.Is(status.Err, eventstore.ErrOtherHost) {
		t.Fatal(status.Err)
	}
	first.work(1)
	first.settlesAs("first@0 1-6")
}

func TestACloneThatHasDivergedIsKeptOut(t *testing.T) {
	for name, diverge := range map[string]func(clone *host){
		"behind":  func(clone *host) { clone.work(1) },
		"level":   func(clone *host) { clone.work(3) },
		"ahead":   func(clone *host) { clone.work(9) },
		"trimmed": func(clone *host) { clone.step(); clone.work(200); clone.trim() },
	} {
		t.Run(name, func(t *testing.T) {
			original, _ := copiedHost(t)
			clone := original.clone()
			original.work(3)
			original.catchUp()
			diverge(clone)
			clone.restart()
			clone.isBlocked("cloned")
			original.work(1)
			original.settlesAs("first@0 1-9")
		})
	}
}

func TestOfTwoClonesThatAreCopyingOnlyOneGoesOn(t *testing.T) {
	original, _ := copiedHost(t)
	original.work(2)
	clone := original.clone()
	original.catchUp()
	clone.catchUp()
	clone.work(1)
	original.work(1)
	clone.catchUp()
	original.isBlocked("cloned")
	clone.settlesAs("first@0 1-8")
}

func TestTakingOverNeedsTheStreamsLastRecord(t *testing.T) {
	first, server := copiedHost(t)
	second := newHost(t, server, "fs1")
	second.work(2)
	takeOver := func() {
		words := strings.Fields(second.isBlocked("take_over").Attention)
		second.options.TakeOver = words[len(words)-1]
		second.restart()
	}
	takeOver()
	first.work(1) // so it was not gone after all
	first.catchUp()
	takeOver()
	second.settlesAs("first@0 1-6 take-over@2")
	first.isBlocked("another host")
}

func TestAStreamWithAStrangersRecordIsLeftAlone(t *testing.T) {
	h, server := copiedHost(t)
	_, err := server.Append(t.Context(), stream, 6, numbered(1))
	must(t, err)
	h.work(1)
	h.isBlocked("revision 6 lacks the metadata")
}

func TestARecoveredJournalGoesOnInItsStream(t *testing.T) {
	lost, _ := copiedHost(t)
	heir := lost.recoverFrom(lost.openCopy())
	heir.work(2)
	heir.settlesAs("first@0 1-5 recovered@5 6-8")
	second := heir.recoverFrom(heir.openCopy())
	second.settlesAs("first@0 1-5 recovered@5 6-8 recovered@8 9-9")
	lost.isBlocked("another host")
	heir.isBlocked("another host")
}

func TestAJournalRecoveredFromAHostThatLivesOnIsKeptOut(t *testing.T) {
	alive, _ := copiedHost(t)
	heir := alive.recoverFrom(alive.openCopy())
	alive.work(1)
	alive.catchUp()
	heir.isBlocked("has been copied there since")
}

func TestAJournalRecoveredFromBeforeACutOffBaseGoesOn(t *testing.T) {
	lost := cutOffBase(t)
	lost.recoverFrom(lost.openCopy()).settlesAs("first@0 1-5 backlog@200(gap 6-200) recovered@5 6-6")
}

func TestAJournalRecoveredFromAnExportGoesOn(t *testing.T) {
	export := func(h *host) events.Source {
		view, err := h.journal.View()
		must(t, err)
		defer view.Close()
		var text bytes.Buffer
		must(t, events.WriteExport(&text, view))
		source, err := events.OpenExport("export", io.NopCloser(&text))
		must(t, err)
		return source
	}
	lost, _ := copiedHost(t)
	lost.work(2)
	lost.recoverFrom(export(lost)).settlesAs("first@0 1-5 recovered@5 6-8")

	lost, _ = copiedHost(t)
	older := export(lost)
	lost.work(2)
	lost.catchUp()
	lost.recoverFrom(older).settlesAs("first@0 1-7 recovered@5 6-6")
}
