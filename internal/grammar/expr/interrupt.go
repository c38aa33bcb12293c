package expr

// pollWork is well under a millisecond of work.
const pollWork = 1000

// An Interrupt lets a caller stop or pause compiling. The zero value never does.
type Interrupt struct {
	// Check is called now and then, if it is set. Its error is passed to [Fail].
	Check    func() error
	unpolled int
}

// Poll records work, and calls Check once there has been enough.
func (i *Interrupt) Poll(work int) {
	i.unpolled += work
	if i.unpolled < pollWork || i.Check == nil {
		return
	}
	i.unpolled = 0
	if err := i.Check(); err != nil {
		Fail(NoOffset, "%w", err)
	}
}
