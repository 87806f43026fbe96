// Package server answers queries about a store over HTTP. It speaks the entry look-ups of stellar-rpc and of
// stellar-core, the routes that the command's --server flag uses, and Prometheus metrics. docs/serving.md lists them.
//
// [New] gives an http.Handler that moves to each new ledger by itself. Mount it in your own server, or let [Serve] run
// it with time-outs and a cap on connections.
//
// A request is read whole, answered in memory from one ledger, and only then sent. So a slow client holds neither a
// worker nor a snapshot, and a commit never waits for a request. No route changes the store. Only [Handler.Unlimited],
// for the store's own socket, streams its answers.
package server
