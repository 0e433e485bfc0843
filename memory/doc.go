// Package memory keeps what is remembered across threads: typed items, each under
// a namespace and a key.
//
// A [Store] holds the items. [New] makes one in this process, and packages
// sqlitememory and pgmemory open one beside the threads in a database. [Of] gives
// the items of one namespace a type:
//
//	profiles := memory.Of[Profile](store, "users", userID)
//	err := profiles.Put(ctx, "profile", Profile{Name: "Ann"})
//
// A namespace is a list of names, which are compared whole. No character is
// special, so one user's namespace never matches another's. [Store.In] confines a
// store to a namespace, for code that must see nothing else.
//
// [Collection.Search] finds items by their fields, and by meaning if the store was
// given an [Embedder].
//
// Inside a node, pass the node's context. Each read and write is then recorded
// like a graph.Once: when the node runs again after a pause or a crash, it reads
// what it read before, and its writes are not repeated.
package memory
