package postgres

import (
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/superstep/superstep/internal/expect"
)

// A proxy stands between a store and the test's server, and breaks connections.
type proxy struct {
	dsn       string
	requests  atomic.Int64 // counts the times that a client spoke after listening
	dropReply atomic.Bool  // cut the connection that is next to get a reply
	delay     atomic.Bool  // cut off the client that speaks next, and hold back what it said
	held      chan func()  // delivers what was held back, and waits for the server's reply
}

func newProxy(t *testing.T, dsn string) *proxy {
	u, err := url.Parse(dsn)
	expect.NoError(t, err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	target := u.Host
	u.Host = l.Addr().String()
	p := &proxy{dsn: u.String(), held: make(chan func(), 1)}
	var wg sync.WaitGroup
	t.Cleanup(func() {
		l.Close()
		wg.Wait()
	})
	wg.Go(func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			wg.Go(func() {
				defer client.Close()
				if backend, err := net.Dial("tcp", target); err == nil {
					p.relay(client, backend)
				}
			})
		}
	})
	return p
}

func (p *proxy) relay(client, backend net.Conn) {
	var waiting atomic.Bool
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer client.Close()
		defer backend.Close()
		for buf := make([]byte, 1<<16); ; {
			n, err := backend.Read(buf)
			if err != nil || p.dropReply.Swap(false) {
				return
			}
			waiting.Store(false)
			if _, err := client.Write(buf[:n]); err != nil {
				return
			}
		}
	}()
	for buf := make([]byte, 1<<16); ; {
		n, err := client.Read(buf)
		if err != nil {
			backend.Close()
			break
		}
		if !waiting.Swap(true) {
			p.requests.Add(1)
		}
		if p.delay.Swap(false) {
			client.Close()
			p.held <- func() {
				_, _ = backend.Write(buf[:n])
				<-ended
			}
			break
		}
		_, _ = backend.Write(buf[:n]) // a failure ends the other half
	}
	<-ended
}
