package checkpointtest

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

// A watcher is one call of Watch.
type watcher struct {
	heard chan checkpoint.Notice
	stop  context.CancelFunc
	ended chan struct{}
	err   error // set before ended is closed
}

// watch starts a watcher that keeps the zero notice, and those of the trial's threads.
func (t *trial) watch() *watcher {
	ctx, stop := context.WithCancel(t.ctx)
	w := &watcher{heard: make(chan checkpoint.Notice, 1000), stop: stop, ended: make(chan struct{})}
	hear := func(notice checkpoint.Notice) {
		isZero := notice.Thread == "" && len(notice.Data) == 0
		if (isZero || strings.HasPrefix(notice.Thread, t.prefix)) && len(w.heard) < cap(w.heard) {
			w.heard <- notice
		}
	}
	go func() {
		defer close(w.ended)
		w.err = catch(func() { panic(fault{t.store.Watch(ctx, hear)}) })
	}()
	return w
}

// next returns what the watcher hears next, or why Watch returned.
func (w *watcher) next() (checkpoint.Notice, error) {
	select {
	case notice := <-w.heard:
		return notice, nil
	case <-w.ended:
		return checkpoint.Notice{}, errors.Join(errors.New("the watch ended"), w.err)
	}
}

func (w *watcher) end() error {
	w.stop()
	select {
	case <-w.ended:
		return w.err
	case <-time.After(patience):
		return errors.New("no return")
	}
}

func checkNotices(t *trial) {
	longest := t.prefix + strings.Repeat("x", checkpoint.MaxThreadID-len(t.prefix))
	twice := checkpoint.Notice{Thread: t.prefix + "a 図", Data: []byte("same")}
	largest := checkpoint.Notice{Thread: longest, Data: []byte(noise(6, checkpoint.MaxNotice))}
	if t.store.Notify(t.ctx, largest) != nil { // a store that wraps another may use the room
		largest.Data = largest.Data[checkpoint.NoticeRoom:]
	}
	notices := []checkpoint.Notice{twice, twice, {Thread: t.prefix + "b"}, largest}
	for i := range 20 {
		notices = append(notices, checkpoint.Notice{Thread: t.prefix + "c", Data: []byte(strconv.Itoa(i))})
	}
	wantErr("Notify with no one watching", t.store.Notify(t.ctx, twice), nil)
	wantErr("Notify of nothing", t.store.Notify(t.ctx), nil)
	if t.store.Notify(t.ctx, checkpoint.Notice{Thread: longest, Data: make([]byte, checkpoint.MaxNotice+1)}) == nil {
		failf("Notify accepted more than MaxNotice bytes")
	}

	watchers := []*watcher{t.watch(), t.watch()}
	for _, w := range watchers {
		defer func() { _ = w.end() }() // on a fault, which is reported already
	}
	for _, w := range watchers {
		first, err := w.next()
		if errors.Is(err, errors.ErrUnsupported) {
			return
		}
		wantErr("Watch", err, nil)
		wantEqual("the thread of the first notice", first.Thread, "")
	}
	wantErr("Notify", t.store.Notify(t.ctx, notices[:10]...), nil)
	for _, notice := range notices[10:] {
		wantErr("Notify", t.store.Notify(t.ctx, notice), nil)
	}
	for _, w := range watchers {
		for i, want := range notices {
			got, err := w.next()
			wantErr("Watch, before notice "+strconv.Itoa(i)+",", err, nil)
			if got.Thread != want.Thread || string(got.Data) != string(want.Data) {
				failf("notice %d is %.80q, want %.80q", i, got, want)
			}
		}
		wantErr("Watch, once cancelled,", w.end(), context.Canceled)
	}
}
