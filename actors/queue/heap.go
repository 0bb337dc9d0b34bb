package queue

// A slotHeap implements heap.Interface, and tells each slot where it is so that
// any can be removed.
type slotHeap struct {
	slots  []*slot
	before func(a, b *slot) bool
}

// top returns the slot that comes before all others, or nil.
func (h *slotHeap) top() *slot {
	if len(h.slots) == 0 {
		return nil
	}
	return h.slots[0]
}

func (h *slotHeap) Len() int { return len(h.slots) }

func (h *slotHeap) Less(i, j int) bool { return h.before(h.slots[i], h.slots[j]) }

func (h *slotHeap) Swap(i, j int) {
	h.slots[i], h.slots[j] = h.slots[j], h.slots[i]
	h.slots[i].index, h.slots[j].index = i, j
}

func (h *slotHeap) Push(element any) {
	pushed := element.(*slot)
	pushed.index = len(h.slots)
	h.slots = append(h.slots, pushed)
}

func (h *slotHeap) Pop() any {
	last := len(h.slots) - 1
	popped := h.slots[last]
	h.slots[last], h.slots = nil, h.slots[:last]
	return popped
}
