// Package pionlog sends pion's log lines to a slog.Logger.
package pionlog

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/pion/logging"
)

// Factory returns a pion logger factory that writes to log. pion warns about
// routine events, such as a stray packet, so its warnings and errors become
// debug lines. Its lower levels are dropped, because they print credentials.
func Factory(log *slog.Logger) logging.LoggerFactory { return logger{log} }

type logger struct{ log *slog.Logger }

func (l logger) NewLogger(string) logging.LeveledLogger { return l }

func (l logger) Warn(text string)                  { l.log.Debug("pion", "says", text) }
func (l logger) Error(text string)                 { l.Warn(text) }
func (l logger) Errorf(format string, args ...any) { l.Warnf(format, args...) }
func (l logger) Warnf(format string, args ...any) {
	if l.log.Enabled(context.Background(), slog.LevelDebug) {
		l.Warn(fmt.Sprintf(format, args...))
	}
}

func (logger) Trace(string)          {}
func (logger) Tracef(string, ...any) {}
func (logger) Debug(string)          {}
func (logger) Debugf(string, ...any) {}
func (logger) Info(string)           {}
func (logger) Infof(string, ...any)  {}
