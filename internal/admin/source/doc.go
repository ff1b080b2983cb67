// Package source reads a server as its replica would, for import and backup alike. [Server.Attach] connects,
// logs in and sends PSYNC, so the server may be Redis, Valkey or slotkv, and needs to know nothing of its reader.
// [EachCommand] presents a snapshot, from a server or a file, as the commands that would rebuild it.
package source
