// Package place keeps the files of a backup or an archive in a folder or an S3 bucket.
//
// A [Place] offers what both can promise: a file appears whole or not at all, and once written it is durable. Names
// have slashes, whatever the system. A bucket's failures are tried again here, in the middle of a download too, so
// callers see only those that last.
//
// Two things are built on that. A document is JSON with a format version and a checksum. A [Lease] lets a writer
// notice that another has begun to use the place.
package place
