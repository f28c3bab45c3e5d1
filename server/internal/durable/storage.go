package durable

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
	"github.com/roomlink/roomlink/server/internal/reducer"
)

// An object keeps one row of state, and one for each nonce, so that a signal
// costs one small write. A nonce's key starts with its time, so that old ones
// form a range.
const (
	stateKey    = "state"
	noncePrefix = "nonce "
	noncesEnd   = "nonce!"
	// A flooded room's nonces, read in one piece, would not fit in an isolate.
	pageRows = 1024
)

// Store is what an object has kept.
type Store interface {
	// List returns rows in the order of their keys, each as its key and value.
	List(Range) [][2]string
	// Sockets returns the attachment of each open socket.
	Sockets() map[reducer.ConnID]reducer.Traffic
}

// Write is a change to an object's storage, made whole or not at all.
type Write struct {
	Put map[string]string `json:"put"`
	// Delete removes rows.
	Delete Range `json:"delete,omitzero"`
	// Alarm is in Unix milliseconds. Zero erases the object instead of all this.
	Alarm int64 `json:"alarm"`
}

// Range is the keys from Start, up to but without End.
type Range struct {
	Start string `json:"start"`
	End   string `json:"end"`
	// Limit, unless zero, takes only so many.
	Limit int `json:"limit,omitzero"`
}

func noncesFrom(milli int64) string { return fmt.Sprintf("%s%015d ", noncePrefix, milli) }

// journal tracks what storage holds of one object.
type journal struct {
	state  string
	tables []*wire.NonceTable
	marks  []int
}

// readState returns nothing for an object that has stored nothing.
func readState(store Store) string {
	if rows := store.List(Range{Start: stateKey, End: stateKey + " "}); len(rows) > 0 {
		return rows[0][1]
	}
	return ""
}

// openJournal refills empty tables from store.
func openJournal(store Store, state string, tables ...*wire.NonceTable) (*journal, error) {
	j := &journal{state: state, tables: tables, marks: make([]int, len(tables))}
	for page := (Range{noncePrefix, noncesEnd, pageRows}); ; {
		rows := store.List(page)
		for _, row := range rows {
			if err := j.refill(strings.Split(strings.TrimPrefix(row[0], noncePrefix), " ")); err != nil {
				return nil, fmt.Errorf("stored %q: %w", row[0], err)
			}
		}
		if len(rows) < pageRows {
			return j, nil
		}
		page.Start = rows[pageRows-1][0] + " "
	}
}

func (j *journal) refill(fields []string) error {
	if len(fields) != 4 {
		return wire.ErrMalformed
	}
	added, badTime := strconv.ParseInt(fields[0], 10, 64)
	table, badTable := strconv.Atoi(fields[1])
	nonce, badNonce := hex.DecodeString(fields[3])
	if errors.Join(badTime, badTable, badNonce) != nil || table < 0 || table >= len(j.tables) || len(nonce) != len(wire.Nonce{}) {
		return wire.ErrMalformed
	}
	j.marks[table]++
	return j.tables[table].Add(identity.PeerID(strings.Clone(fields[2])), wire.Nonce(nonce), time.UnixMilli(added))
}

// changes returns what brings storage up to date. A zero wake erases it.
func (j *journal) changes(state string, wake, now time.Time, tidy bool) Write {
	if wake.IsZero() {
		return Write{}
	}
	write := Write{Put: map[string]string{}, Alarm: wake.UnixMilli()}
	if state != j.state {
		write.Put[stateKey], j.state = state, state
	}
	for i, table := range j.tables {
		var added []wire.NonceEntry
		added, j.marks[i] = table.Since(j.marks[i])
		for _, entry := range added {
			write.Put[fmt.Sprintf("%s%d %s %x", noncesFrom(entry.Added), i, entry.Signer, entry.Nonce[:])] = ""
		}
	}
	if tidy || len(write.Put) > 0 {
		write.Delete = Range{Start: noncePrefix, End: noncesFrom(now.Add(-wire.NonceLifetime).UnixMilli())}
	}
	return write
}

// nonces counts the live ones.
func (j *journal) nonces(now time.Time) (count int) {
	for _, table := range j.tables {
		count += table.Len(now)
	}
	return count
}
