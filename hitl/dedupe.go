package hitl

// An identical call is started only under its identity's lock, and only after a
// last look for a leader that has started. So however proposals, edits and crashes
// interleave, one of them runs, and the others follow it.

// lead makes e the call that later duplicates follow.
func (k *book) lead(e *entry) {
	if e.Terms.Identity != "" {
		k.leaderEntry(e.Terms.Identity).Put(k.tx, e.Key)
	}
}

// serves reports whether e can take its result from leader. A call that is
// cleared to run does not wait for one that has yet to start.
func (k *book) serves(leader, e *entry, cleared bool) bool {
	if leader.Key == e.Key || leader.Terms.Identity != e.Terms.Identity || leader.DuplicateOf != "" {
		return false
	}
	switch leader.Status {
	case Running, Suspended, Done, Unknown:
		return true
	case Failed:
		return leader.Unstored
	case Proposed, Ready:
		return !cleared && leader.Branch == k.batch.task.Branch // a fork has dropped any other
	}
	return false
}

// follow puts e behind an identical call, if there is one.
func (k *book) follow(e *entry, cleared bool) (bool, error) {
	if e.Terms.Identity == "" {
		return false, nil
	}
	key, ok := k.leaderEntry(e.Terms.Identity).Get(k.tx)
	if !ok || key == e.Key || !k.serves(k.get(key), e, cleared) {
		return false, nil
	}
	err := k.ledger.Refund(&e.Receipt)
	e.Status, e.DuplicateOf = Following, key
	k.put(e)
	return true, err
}

// resolve brings a call up to date with its leader. It returns the call that must
// make progress for e to end, which is e itself unless it follows.
func (k *book) resolve(e *entry) (*entry, error) {
	orphaned := e.Status == Following && !k.serves(k.get(e.DuplicateOf), e, e.Approved)
	if e.Status == Held || orphaned {
		if err := k.admit(e); err != nil {
			return nil, err
		}
	}
	if e.Status != Following {
		return e, nil
	}
	leader := k.get(e.DuplicateOf)
	if !leader.Status.Ended() {
		return leader, nil
	}
	e.Value, e.Mends, e.Unstored = leader.Value, leader.Mends, leader.Unstored
	e.Status, e.Exhausted = leader.Status, leader.Exhausted
	k.emit(CallDeduped, e)
	return e, k.end(e, leader.Status, leader.Error)
}

// unfollow proposes e afresh, because its leader has been edited, or is not a call
// that e's gate would start.
func (k *book) unfollow(e, leader *entry) error {
	index := k.leaderEntry(e.Terms.Identity)
	key, _ := index.Get(k.tx)
	if key == leader.Key {
		index.Delete(k.tx)
	}
	return k.admit(e)
}
