// Package admintest has a fake sentinel, and helpers, for the tests of the package admin and its children.
// The fake's cluster takes one step after each request for its status, so a test needs no clock.
package admintest
