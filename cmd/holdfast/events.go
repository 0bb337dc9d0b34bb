package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/events"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

const pointHelp = `A point is a position, a time such as "2027-03-10", "2027-03-10 14:30" or "2027-03-10T14:30:00Z",
or how long ago, such as "90m".`

func (a *app) events() *cobra.Command {
	var filter api.EventFilter
	var since, until point
	var follow bool
	command := &cobra.Command{
		Use:   "events",
		Short: "List, follow or export the journal's events",
		Long: `List, follow or export the journal's events, oldest first.

With --json and no other flag of this command, the output is an export, which "replay --from" reads.
` + pointHelp,
		Args: cobra.NoArgs,
		RunE: a.with(host.ReadJournal, func(ctx context.Context, c *client.Client, _ []string) error {
			filter.After, filter.Since = max(since.position, 1)-1, since.first
			filter.Through, filter.Until = until.position, until.last
			if !follow {
				return c.Events(ctx, filter, a.printEvents)
			}
			if err := c.FollowEvents(ctx, filter, a.printEvents); ctx.Err() == nil {
				return err
			}
			return nil // a signal is the way to end it
		}),
	}
	flags := command.Flags()
	flags.StringVar(&filter.Stream, "stream", "", "only those of `STREAM`, such as module/queue, or of a kind of stream, such as module")
	flags.StringVar(&filter.Job, "job", "", "only those of the job whose `ID` begins so")
	flags.Func("type", "only those of a `TYPE`, such as job.ended, or of a kind of type, such as job; separate several with commas", func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			if name = strings.TrimSpace(name); name == "" {
				return errors.New("a type is empty")
			}
			filter.Types = append(filter.Types, name)
		}
		return nil
	})
	flags.Func("since", "only those from this `POINT` on", parseInto(&since))
	flags.Func("until", "only those up to this `POINT`", parseInto(&until))
	flags.BoolVarP(&follow, "follow", "f", false, "go on with new events until interrupted")
	command.MarkFlagsMutuallyExclusive("follow", "until")
	command.AddCommand(a.eventsRecover())
	var types []string
	for _, kind := range events.Types() {
		types = append(types, kind.String())
	}
	_ = command.RegisterFlagCompletionFunc("type", cobra.FixedCompletions(types, cobra.ShellCompDirectiveNoFileComp))
	return command
}

func (a *app) printEvents(lines io.Reader) error {
	if a.json {
		_, err := io.Copy(a.out, lines)
		return errors.Join(err, a.out.Flush())
	}
	scanner := bufio.NewScanner(lines)
	scanner.Buffer(nil, 2*events.JSONBytesMax)
	for scanner.Scan() {
		event, err := events.DecodeJSON(scanner.Bytes())
		if err != nil {
			return err
		}
		line := fmt.Sprintf("%7d  %s  %-25s  %-19s  %s",
			event.Position, localTime(event.Time), quoted(event.Stream), event.Payload.Type(), gist(events.EncodePayloadJSON(event.Payload)))
		if _, err := fmt.Fprintln(a.out, api.Printable(line)); err != nil {
			return err
		}
	}
	return errors.Join(scanner.Err(), a.out.Flush())
}

// gist cuts an event's data to what fits a wide terminal. --json has it all.
func gist(data []byte) string {
	const runesMax = 120
	if text := []rune(string(data)); len(text) > runesMax {
		return string(text[:runesMax]) + "..."
	}
	return string(data)
}

// A point is a place in the journal: a position, or else a time. A time that is given to the day, minute or second
// lasts from first to last, so that both --since and --until take in what "events" shows under it.
type point struct {
	position    uint64
	first, last time.Time
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *point) UnmarshalText(raw []byte) error {
	text := strings.TrimSpace(string(raw))
	if position, err := strconv.ParseUint(text, 10, 64); err == nil {
		if *p = (point{position: position}); position == 0 {
			return errors.New("positions begin at 1")
		}
		return nil
	}
	if instant, err := time.Parse(time.RFC3339Nano, text); err == nil && !instant.IsZero() {
		*p = point{first: instant, last: instant}
		return nil
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, time.Local); err == nil {
		*p = point{first: day, last: day.AddDate(0, 0, 1).Add(-1)}
		return nil
	}
	for layout, length := range map[string]time.Duration{time.DateTime: time.Second, "2006-01-02 15:04": time.Minute} {
		if start, err := time.ParseInLocation(layout, strings.Replace(text, "T", " ", 1), time.Local); err == nil {
			if *p = (point{first: start, last: start}); start.Nanosecond() == 0 {
				p.last = start.Add(length - 1)
			}
			return nil
		}
	}
	var ago config.Duration
	if err := ago.UnmarshalText([]byte(text)); err != nil {
		return errors.New(`write a position, a time such as "2027-03-10 14:30", or how long ago, such as 90m`)
	}
	then := time.Now().Add(-time.Duration(ago))
	*p = point{first: then, last: then}
	return nil
}
