package overlay

// SetMaxSize lowers a ledger's limit, so that a test need not write 512 MiB.
func (l *Ledger) SetMaxSize(bytes int) { l.maxSize = bytes }

// AsRun returns a run that writes to the ledger, as a follower's does.
func (l *Ledger) AsRun() *Run { return &Run{scope: &l.scope} }

// Size returns the bytes that the transaction and the layers below it hold.
func (t *Tx) Size() int { return t.layer.size() }
