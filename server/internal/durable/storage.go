package durable

import (
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/roomlink/roomlink/identity"
	"github.com/roomlink/roomlink/internal/wire"
)

// An object keeps one row of state, and one for each nonce, so that a signal
// costs one small write. A nonce's key starts with its time, so that old ones
// form a range.
const (
	stateKey    = "state"
	noncePrefix = "nonce "
)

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
}

func noncesFrom(milli int64) string { return fmt.Sprintf("%s%015d ", noncePrefix, milli) }

// journal tracks what storage holds of one object.
type journal struct {
	state  string
	tables []*wire.NonceTable
	marks  []int
}

// openJournal refills empty tables from rows.
func openJournal(rows map[string]string, tables ...*wire.NonceTable) (*journal, error) {
	j := &journal{state: rows[stateKey], tables: tables, marks: make([]int, len(tables))}
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		if entry, isNonce := strings.CutPrefix(key, noncePrefix); isNonce {
			if err := j.refill(strings.Split(entry, " ")); err != nil {
				return nil, fmt.Errorf("stored nonce %q: %w", entry, err)
			}
		}
	}
	return j, nil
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
	return j.tables[table].Add(identity.PeerID(fields[2]), wire.Nonce(nonce), time.UnixMilli(added))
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
		write.Delete = Range{noncePrefix, noncesFrom(now.Add(-wire.NonceLifetime).UnixMilli())}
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
