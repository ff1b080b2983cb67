// Package console serves a web page that shows a cluster and runs clusterctl's operations. Like the package
// cli it is only a view: all that it knows and does goes through the package admin.
//
// # Sampling
//
// One sampler watches the cluster for all viewers, so a further viewer costs the cluster nothing. It has a
// goroutine each for the sentinels' status, the primaries' traffic and the slots' load, so that none waits for
// another's time-outs. While the sentinels are away, the other two go on with the last map. Histories are
// bounded, and the page fetches only their new ends.
//
// # Operations
//
// Planning stores the plan that admin made, and answers with a description and an id. Applying names that id,
// so the browser never says what is to be done, only which plan. A plan is refused once the cluster is no longer
// as it assumed. One operation runs at a time, and belongs to the process, not to the request that began it.
//
// # The token
//
// There is no cookie, since a browser would send it to every port of the host. The page keeps the token in
// its tab's storage and sends it as a header. A browser cannot add a header when it loads a page or a module.
// So a request for the page without the token is refused with a body that has only a sign-in form and its
// script. That script trades the token for a random path, under which the modules and the style sheet are.
//
// # The page
//
// The folder web holds plain ES modules, which tsc checks against their JSDoc types; web/types.js mirrors the
// JSON of this package. Each view is a function from the data to DOM nodes. No string is ever parsed as HTML, and
// the Content-Security-Policy makes a browser refuse to. Bytes that users chose pass through shown first.
package console
