package telemetry

import (
	"io"
	"log/slog"
)

// NewLogger returns a logger that writes a line for each record: key=value pairs, or a JSON object.
func NewLogger(out io.Writer, asJSON bool, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if asJSON {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
