// Package console tests clusterctl's console in headless Chromium, against real processes. It is a module of
// its own, so that the product does not depend on chromedp.
//
// With -shots FOLDER, the tests save a picture of each view in each state, and wait for the charts to fill.
package console
