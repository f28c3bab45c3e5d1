package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/roomlink/roomlink/client/doctor"
	"github.com/roomlink/roomlink/internal/invite"
)

type doctorCommand struct{}

func (*doctorCommand) Help() string {
	return `Tries each server, STUN server, relay and gossip network that the flags name, and nothing else. --timeout bounds each step. The status is 1 if a check failed.

Example:

	demo-peer doctor --server wss://signal.example.com`
}

type doctorLine struct {
	Event string `json:"event"`
	doctor.Report
}

func (*doctorCommand) Run(ctx context.Context, o *options, out *console) error {
	config, err := o.clientConfig(out.log)
	if err != nil {
		return err
	}
	closeNode, err := o.addGossip(&config, invite.Invite{})
	if err != nil {
		return err
	}
	defer closeNode()
	report, err := doctor.Run(ctx, config, o.Timeout)
	if errors.Is(err, doctor.ErrNothingToCheck) {
		return usagef("there is nothing to check: add --server, --ice, --bootstrap or --lan")
	} else if err != nil {
		return err
	}
	out.print(doctorLine{"doctor", report}, describeReport(report)...)
	if failures := report.Failures(); failures > 0 {
		return fmt.Errorf("%d of %d checks failed", failures, len(report.Checks))
	}
	return nil
}

func describeReport(report doctor.Report) (lines []string) {
	const row = "  %-7s  %-12s  %s"
	subject := ""
	for _, check := range report.Checks {
		if check.Subject != subject {
			subject, lines = check.Subject, append(lines, check.Subject)
		}
		lines = append(lines, fmt.Sprintf(row, check.Status, check.Name, check.Detail))
		if check.Advice != "" {
			lines = append(lines, fmt.Sprintf(row, "", "", check.Advice))
		}
	}
	return lines
}
