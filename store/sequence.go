package store

// Sequence returns the number of the last committed ledger. It works after Close too.
func (s *Store) Sequence() uint32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.head.Ledger()
}
