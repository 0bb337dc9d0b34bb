package databases

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast/holdfast/simulations/testbed"
)

// occupy runs a statement that lasts until it is ended.
func (db mysqlServer) occupy(sql string) (end func()) {
	db.t.Helper()
	c, err := db.connect()
	must(db.t, err)
	id, err := c.query("SELECT connection_id()")
	must(db.t, err)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer c.close()
		_, _ = c.query(sql) // it is killed
	}()
	db.awaitSession("id = " + id[0] + " AND state = 'User sleep'")
	return func() { db.must("KILL " + id[0]); <-ended }
}

func (db mysqlServer) awaitSession(condition string) {
	db.t.Helper()
	testbed.WaitFor(db.t, "a session with "+condition, func() bool {
		return db.must("SELECT id FROM information_schema.processlist WHERE id <> connection_id() AND "+condition) != ""
	})
}

func TestMariaDBWritersDoNotPileUpBehindALongSelect(t *testing.T) {
	t.Parallel()
	for _, kind := range []testbed.Kind{testbed.Btrfs, testbed.Ext4} {
		t.Run(string(kind), func(t *testing.T) {
			s := newSite(t, kind)
			db := s.serve(mysql{}).(mysqlServer)
			s.configure(db.plugin())
			defer db.occupy("SELECT sleep(600) FROM accounts LIMIT 1")()
			// The SELECT outlasts both the backup and the writers, so neither waited for it.
			s.backUpUnderLoad(db)
			db.awaitSession("state = 'User sleep'")
		})
	}
}

func TestMariaDBLetsWritersPassWhileALockIsNotToBeHad(t *testing.T) {
	s := newSite(t, testbed.Btrfs)
	db := s.serve(mysql{}).(mysqlServer)
	db.must("CREATE TABLE slow (n int) ENGINE = MyISAM; CREATE TABLE quick (n int) ENGINE = MyISAM")
	end := db.occupy("INSERT INTO slow VALUES (sleep(600))")
	s.configure(db.plugin() + ", timeout: 6s")
	s.refuses("a long statement", "timeout")

	s.configure(db.plugin() + ", timeout: 10m")
	backup := s.Start(t, "backup", "data", "--json")
	if *mysqld == "" { // MySQL is not even asked for its lock
		db.awaitSession("info LIKE 'BACKUP STAGE%' AND state LIKE 'Waiting%'")
	}
	db.must("SET lock_wait_timeout = 30; INSERT INTO quick VALUES (7)")
	end()
	restored := mysql{}.mustStart(t, filepath.Join(s.restore(s.consistent(backup.Wait())), "db"))
	if got := restored.must("SELECT n FROM quick") + restored.must("CHECK TABLE quick"); got != "7bank.quick|check|status|OK" {
		t.Fatalf("the MyISAM table: %s", got)
	}
}

func TestMariaDBCommitsThatAreOnlyInMemoryAreKept(t *testing.T) {
	s := newSite(t, testbed.Btrfs)
	db := s.serve(mysql{"--innodb-flush-log-at-trx-commit=0", "--innodb-flush-log-at-timeout=4"}).(mysqlServer)
	s.configure(db.plugin(), s.gateAt("before-quiesce"))
	snapshot := s.consistent(s.backUpAround(func(*testbed.Process) { db.must("UPDATE writers SET transfers = 5") }))
	must(t, audit(t, mysql{}, filepath.Join(s.restore(snapshot), "db"), [writers]int64{5, 5}))

	// Neither the locks nor the program can wait so long.
	db.must("SET GLOBAL innodb_flush_log_at_timeout = 2700")
	s.configure(db.plugin())
	s.refuses("2700 s", "lower innodb_flush_log_at_timeout")
}

func TestMariaDBFailsTheJobWhenItsLocksAreLost(t *testing.T) {
	s := newSite(t, testbed.Btrfs)
	db := s.serve(mysql{}).(mysqlServer)
	db.must("CREATE USER keeper@localhost; GRANT ALL ON *.* TO keeper@localhost")
	s.configure(db.plugin()+", user: keeper", s.gateAt("before-freeze"))
	s.failed(s.backUpAround(func(*testbed.Process) {
		db.must("KILL " + db.must("SELECT max(id) FROM information_schema.processlist WHERE user = 'keeper'"))
	}), "dropped")
	if listed := s.snapshots(); listed != "" {
		t.Fatal(listed)
	}
}

func TestMariaDBIsNeverCopiedFileByFile(t *testing.T) {
	s := newSite(t, testbed.XFS)
	db := s.serve(mysql{}).(mysqlServer)
	for _, driver := range []string{"reflink", "direct"} {
		s.configure(db.plugin()+", method: locks", "volume: "+driver)
		s.refuses("atomic", "btrfs", "method: program")
	}
	s.configure(db.plugin())
	s.Env = append(s.Env, "PATH="+t.TempDir())
	s.refuses("mariadb-backup is not installed", "btrfs")
}

func TestMariaDBOnTwoSubvolumesIsNotCalledAtomic(t *testing.T) {
	s := newSite(t, testbed.Btrfs)
	db := s.serve(mysql{}).(mysqlServer)
	run(t, "btrfs", "subvolume", "create", s.path("fast"))
	db.must(fmt.Sprintf("CREATE TABLE apart (n int) DATA DIRECTORY = '%s'", makeDir(t, s.path("fast"))))
	s.configure(db.plugin() + ", method: locks")
	s.refuses("method: program")
}

// scattered returns the options of a server that keeps each kind of file in a directory of its own, and whose
// encrypted pages have a size that a program must be told.
func scattered(root string) mysql {
	return mysql{
		"--innodb-page-size=8k", "--plugin-load-add=file_key_management", "--file-key-management-filename=" + root + "/db/keys.txt",
		"--innodb-encrypt-tables=on", "--innodb-encrypt-log=on",
		"--innodb-undo-tablespaces=2", "--innodb-undo-directory=" + root + "/undo", "--innodb-log-group-home-dir=" + root + "/redo",
		"--innodb-data-home-dir=" + root + "/system", "--log-bin=" + root + "/logs/bin",
	}
}

func TestMariaDBWithItsFilesScattered(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"locks", "program"} {
		t.Run(method, func(t *testing.T) {
			s := newSite(t, testbed.Btrfs)
			places := []string{"undo", "redo", "system", "logs", "tables"}
			for _, name := range append(places, "db") {
				makeDir(t, s.path(name))
			}
			writeFile(t, s.path("db", "keys.txt"), "1;"+strings.Repeat("a7", 32)+"\n")
			scattered(s.root).install(t, s.path("db"))
			db := scattered(s.root).mustStart(t, s.path("db"))
			for _, engine := range []string{"InnoDB", "MyISAM"} {
				db.must(fmt.Sprintf("CREATE TABLE %s_apart (n int) ENGINE = %[1]s DATA DIRECTORY = '%s'; INSERT INTO %[1]s_apart VALUES (1)", engine, s.path("tables")))
			}
			plugin := db.plugin() + ", trim: true, method: " + method
			for _, name := range places {
				s.configure(plugin, "exclude: [/"+name+"]")
				s.refuses(s.path(name))
			}

			logs := db.must("FLUSH BINARY LOGS", "SHOW BINARY LOGS")
			s.configure(plugin)
			snapshot, acknowledged := s.backUpUnderLoad(db)
			if left := db.must("SHOW BINARY LOGS"); strings.Count(logs, "\n") == 0 || strings.Count(left, "\n") > 0 {
				t.Errorf("the binary logs were\n%s\nand are\n%s", logs, left)
			}

			restored := s.restore(snapshot)
			copied := scattered(restored).mustStart(t, filepath.Join(restored, "db"))
			must(t, auditRunning(copied, acknowledged))
			if kept := copied.must("SHOW BINARY LOGS"); !strings.HasPrefix(kept, logs[:strings.LastIndex(logs, "\n")]) {
				t.Errorf("the binary logs were\n%s\nand the copy has\n%s", logs, kept)
			}
			if index := readFile(t, restored, "logs", "bin.index"); strings.Contains(index, s.root) {
				t.Errorf("the copy names the original's binary logs:\n%s", index)
			}
			const both = "SELECT (SELECT sum(n) FROM InnoDB_apart), (SELECT sum(n) FROM MyISAM_apart)"
			copied.must("UPDATE InnoDB_apart SET n = 2; UPDATE MyISAM_apart SET n = 2; FLUSH TABLES")
			if original, changed := db.must("FLUSH TABLES", both), copied.must(both); original != "1|1" || changed != "2|2" {
				t.Errorf("after a change to the copy, the original has %s and the copy %s", original, changed)
			}
		})
	}
}

func TestMariaDBInTwoPlacesIsNeitherOverwrittenNorMixed(t *testing.T) {
	s := newSite(t, "")
	db := s.serve(mysql{}).(mysqlServer)
	tables := makeDir(t, testbed.OpenDir(t), "tables")
	db.must(fmt.Sprintf("CREATE TABLE apart (n int) DATA DIRECTORY = '%s'; INSERT INTO apart VALUES (1)", tables))
	s.more = []string{tables}
	s.configure(db.plugin())
	snapshot := s.backUp()
	s.failed(s.restoreOver(snapshot, tables), "is running")
	db.must("UPDATE apart SET n = 2")
	db.stop()

	// The data directory lands where it was, and the table beside it.
	s.Must(t, "restore", snapshot, "--to", filepath.Dir(s.root), "--overwrite", "--delete")
	if got := (mysql{}).mustStart(t, s.path("db")).must("SELECT n FROM apart"); got != "1" {
		t.Errorf("the restored table has %s", got)
	}
}

func TestMariaDBTableOutsideTheDatasetIsAnError(t *testing.T) {
	s := newSite(t, testbed.Btrfs)
	outside := makeDir(t, s.Dir, "outside")
	db := s.serve(mysql{"--loose-innodb-directories=" + outside}).(mysqlServer)
	s.configure(db.plugin(), s.gateAt("before-quiesce"))
	s.failed(s.backUpAround(func(*testbed.Process) {
		db.must(fmt.Sprintf("CREATE TABLE apart (n int) DATA DIRECTORY = '%s'", outside))
	}), outside)
	s.configure(db.plugin())
	s.refuses(outside)
}

// standIn puts a script in the place of mariadb-backup.
func (s *site) standIn(script string) {
	s.t.Helper()
	dir := makeDir(s.t, s.Dir, "programs")
	testbed.WriteFile(s.t, filepath.Join(dir, "mariadb-backup"), "#!/bin/sh\n"+script, 0o755)
	s.Env = append(s.Env, "PATH="+dir+":"+os.Getenv("PATH"))
}

func TestMariaDBProgramGetsItsPasswordUnseenAndIsBounded(t *testing.T) {
	s := newSite(t, "")
	db := s.serve(mysql{}).(mysqlServer)
	db.must("CREATE USER keeper@localhost IDENTIFIED BY 'open sesame'; GRANT RELOAD, PROCESS, LOCK TABLES, BINLOG MONITOR ON *.* TO keeper@localhost")
	password := writeFile(t, filepath.Join(s.Dir, "password"), "open barley\n")
	plugin := db.plugin() + ", user: keeper, method: program, password_file: " + password
	s.configure(plugin)
	s.refuses("Access denied")

	writeFile(t, password, "open sesame\n")
	arguments := filepath.Join(s.Dir, "arguments")
	s.standIn(fmt.Sprintf(`echo "$@" >>%s; PATH=${PATH#*:} exec mariadb-backup "$@"`, arguments))
	restored := s.restore(s.backUp())
	if seen := readFile(t, arguments) + readFile(t, glob(t, restored, "db", "*backup_info")[0]); strings.Contains(seen, "sesame") {
		t.Errorf("the password shows:\n%s", seen)
	}

	s.standIn("echo 'Error: the redo log has wrapped' >&2; echo bye >&2; exit 1")
	s.refuses("the redo log has wrapped")
	s.standIn("echo 'Acquired locks for BACKUP STAGE BLOCK_COMMIT' >&2; exec sleep 600")
	s.configure(plugin + ", timeout: 6s")
	s.refuses("blocked writers", "was killed")

	// It does not outlive the plug-in's process, which is its parent.
	pid := filepath.Join(s.Dir, "pid")
	s.standIn("echo $$ >" + pid + "; kill -KILL $PPID; exec sleep 600")
	s.refuses()
	testbed.WaitFor(t, "the program to end", func() bool {
		command, _ := os.ReadFile("/proc/" + strings.TrimSpace(readFile(t, pid)) + "/cmdline")
		return len(command) == 0
	})
}
