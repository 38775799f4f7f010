package expr

// A nodeTable is a map from nodes that uses the hashes they already hold. The zero table is empty.
type nodeTable[V any] struct {
	slots []nodeSlot[V] // by open addressing; at most half full
	size  int
}

type nodeSlot[V any] struct {
	value V
	node  *Node
}

// find returns the slot that holds n, or the empty one where it would go.
func (t *nodeTable[V]) find(n *Node) *nodeSlot[V] {
	mask := uint64(len(t.slots) - 1)
	for i := n.hash; ; i++ {
		if s := &t.slots[i&mask]; s.node == n || s.node == nil {
			return s
		}
	}
}

func (t *nodeTable[V]) get(n *Node) (value V, ok bool) {
	if t.size == 0 {
		return value, false
	}
	s := t.find(n)
	return s.value, s.node != nil
}

func (t *nodeTable[V]) has(n *Node) bool { return t.size > 0 && t.find(n).node != nil }

// set reports whether n is new to the table.
func (t *nodeTable[V]) set(n *Node, value V) bool {
	if 2*t.size >= len(t.slots) {
		t.resize(max(32, 4*len(t.slots)))
	}
	s := t.find(n)
	fresh := s.node == nil
	if fresh {
		t.size++
	}
	s.node, s.value = n, value
	return fresh
}

// resize moves the entries to a table of that many slots, a power of 2.
func (t *nodeTable[V]) resize(slots int) {
	old := t.slots
	t.slots = make([]nodeSlot[V], slots)
	for _, s := range old {
		if s.node != nil {
			*t.find(s.node) = s
		}
	}
}
