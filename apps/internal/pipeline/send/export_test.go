package send

// AwaitPrefetch returns once the screening of the next batch has ended.
func (s *Sender) AwaitPrefetch() { s.prefetched.Load().wait() }
