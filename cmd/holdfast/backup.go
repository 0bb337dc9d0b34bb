package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
	"github.com/holdfast/holdfast/storage/snapshot"
	"github.com/holdfast/holdfast/storage/store"
)

func (a *app) backup() *cobra.Command {
	var (
		request   api.BackupRequest
		excludes  []string
		readLimit config.Rate
		content   config.Content
	)
	command := &cobra.Command{
		Use:   "backup DIR|DATASET",
		Short: "Take a snapshot",
		Long: `Take a snapshot of a configured dataset, or of a directory.

A configured dataset, or its one directory, is taken with its settings and any flags. Another directory is taken with only
the flags, as the dataset named after its last element; a name that belongs to another path is refused. From elsewhere,
that name alone repeats the last backup, with its paths, excludes, --content and --one-file-system.

A snapshot with --content none can be listed and compared, but not restored. With --accept-volume, what is missing counts
as removed.`,
		Example:           "  holdfast backup /srv/projects --exclude '*.tmp' --exclude /cache/",
		Args:              exactly("DIR|DATASET"),
		ValidArgsFunction: a.completeDatasets(cobra.ShellCompDirectiveDefault),
		RunE: a.with(host.RunJobs, func(ctx context.Context, c *client.Client, args []string) (err error) {
			request.Excludes, request.ReadLimit = api.Convert[api.Bytes](excludes), uint64(readLimit)
			if content != "" {
				request.MetadataOnly = new(content == config.ContentNone)
			}
			if request.Dataset, request.Directory, err = backupSource(ctx, c, args[0], request.Dataset); err != nil {
				return err
			}
			noteEarlierBackups(ctx, c, request.Dataset)
			return a.runJob(ctx, c, func(id string) error {
				request.Job = id
				_, err := c.StartBackup(ctx, request)
				return err
			})
		}),
	}
	flags := command.Flags()
	flags.StringVar(&request.Dataset, "name", "", "call the directory's dataset `NAME`")
	flags.StringArrayVar(&excludes, "exclude", nil, "leave out what matches a gitignore `PATTERN`; may be repeated")
	flags.BoolVar(&request.OneFileSystem, "one-file-system", false, "do not enter other file systems")
	flags.Func("content", "store each file's contents (full, the default) or only its metadata (none): `WHAT`", parseInto(&content))
	flags.Func("read-limit", "read at most `SIZE` a second, such as 50MB", parseInto(&readLimit))
	flags.BoolVar(&request.Rescan, "rescan", false, "look at every file, although the change feed knows which have changed")
	flags.BoolVar(&request.Reread, "reread", false, "read every file's contents, even if it seems unchanged")
	flags.BoolVar(&request.AcceptVolume, "accept-volume", false, "go on although a file system has gone or changed since the last snapshot")
	contents := []string{string(config.ContentFull), string(config.ContentNone)}
	_ = command.RegisterFlagCompletionFunc("content", cobra.FixedCompletions(contents, cobra.ShellCompDirectiveNoFileComp))
	return command
}

// noteEarlierBackups explains a wait, and a second snapshot: a backup that was cut off goes on before a new one.
func noteEarlierBackups(ctx context.Context, c *client.Client, dataset string) {
	// Any error shows again when the backup is submitted.
	earlier, _ := c.Jobs(ctx, api.JobFilter{Kind: "backup", Dataset: dataset, Statuses: []string{"queued", "running", "waiting"}})
	if len(earlier) > 0 {
		note("an earlier backup of %s goes first; \"holdfast jobs abort %s\" ends it", dataset, earlier[0].Job)
	}
}

// backupSource tells a dataset from a directory. A configured name wins over a directory of that name here.
func backupSource(ctx context.Context, c *client.Client, argument, name string) (dataset string, directory api.Bytes, err error) {
	if c.IsRemote() && name == "" && !strings.Contains(argument, "/") {
		return argument, "", nil
	}
	if name == "" && config.CheckDatasetName(argument) == nil {
		known, err := c.Dataset(ctx, argument)
		if err != nil && !client.HasStatus(err, http.StatusNotFound) {
			return "", "", err
		}
		info, statErr := os.Stat(argument)
		isDirectory := statErr == nil && info.IsDir()
		if known.Configured || known.Dataset != "" && !isDirectory {
			return argument, "", nil
		}
		if os.IsNotExist(statErr) {
			return "", "", fmt.Errorf("%q does not exist here, and no dataset has that name", argument)
		}
	}
	path, err := hostPath(c, argument)
	dataset = cmp.Or(name, snapshot.RootName(path))
	if err == nil && name == "" && config.CheckDatasetName(dataset) != nil {
		err = usageError("%q cannot be the name of a dataset; give it one with --name", dataset)
	}
	return dataset, api.Bytes(path), err
}

func (a *app) printBackup(j api.JobDetail) error {
	made := j.Backup
	if err := emit(a, made, func() string {
		if made.Unchanged {
			return "nothing has changed since " + made.Snapshot + ", so no snapshot was added" + describeScan(made)
		}
		size := humanize.IBytes(made.Bytes)
		if made.MetadataOnly {
			size += " (metadata only)"
		}
		var pruned string
		if made.Forgotten > 0 {
			pruned = "; pruned " + count(uint64(made.Forgotten), "old snapshot", "old snapshots")
		}
		return fmt.Sprintf("%s: %s added, %s modified, %s removed, %s renamed\n%s, %s; %s newly stored, in %s%s%s",
			made.Snapshot, number(made.Added), number(made.Modified), number(made.Removed), number(made.Renamed),
			count(made.Files, "file", "files"), size, humanize.IBytes(made.StoredBytes), elapsed(j.Started, j.Ended), pruned, describeConsistency(made)+describeScan(made))
	}); err != nil || made.Unreadable == 0 {
		return err
	}
	return incomplete("%s could not be read; %s keeps what the snapshot before had there", count(made.Unreadable, "entry", "entries"), made.Snapshot)
}

// describeScan is a line of its own, or nothing for a job that took up its record after a crash.
func describeScan(made *api.BackupResult) string {
	switch made.Scan {
	case api.ScanChanges:
		return "\nlooked only at what the change feed gave"
	case api.ScanFull:
		return "\nscanned in full: " + made.ScanReason
	}
	return ""
}

// describeConsistency is a line of its own, or nothing for the usual reading of a live directory.
func describeConsistency(made *api.BackupResult) string {
	window := time.Duration(made.WindowSeconds * float64(time.Second))
	switch {
	case made.Consistency == string(store.ConsistencyNone):
		return ""
	case window > 0:
		return fmt.Sprintf("\n%s-consistent; held for %v, with volume: %s", made.Consistency, window.Round(time.Millisecond), made.Volume)
	default:
		return "\n" + made.Consistency + "-consistent"
	}
}
