// Package chaos queues backups on the real daemon, and then kills it, stops it, fills its disk and cuts its power.
// Afterwards no acknowledged job is lost, and every acknowledged snapshot restores exactly.
//
// "make test" queues a few dozen jobs, and "make chaos" 5,000.
package chaos
