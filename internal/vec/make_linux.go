package vec

import "golang.org/x/sys/unix"

// adviseHuge asks for huge pages under b. Go starts a large allocation on a page boundary, as madvise requires.
func adviseHuge(b []byte) {
	_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // only advice: a kernel without huge pages refuses it
}
