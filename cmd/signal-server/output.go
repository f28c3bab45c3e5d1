package main

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
)

// output is standard output, for people or as JSON.
type output struct {
	io.Writer
	asJSON bool
}

// printOne prints a line of text, or else value as JSON.
func printOne[T any](out output, text string, value T) error {
	if out.asJSON {
		line, err := json.Marshal(value)
		if err != nil {
			return err
		}
		text = string(line)
	}
	_, err := fmt.Fprintln(out, text)
	return err
}

// printList prints a table whose cells tabs separate, or one JSON object a line.
func printList[T any](out output, heading string, items []T, row func(T) string) (err error) {
	if out.asJSON {
		for _, item := range items {
			err = cmp.Or(err, printOne(out, "", item))
		}
		return err
	}
	// Flush reports what these writes fail with.
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, heading)
	for _, item := range items {
		_, _ = fmt.Fprintln(table, row(item))
	}
	return table.Flush()
}
