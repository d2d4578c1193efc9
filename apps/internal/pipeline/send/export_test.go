package send

// AwaitAhead returns once every reading ahead has ended.
func (s *Sender) AwaitAhead() {
	for _, reading := range s.ahead.all {
		<-reading.done
	}
}
