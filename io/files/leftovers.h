/* Removes the temporary files and folders of jobs that were killed. Rank 0, main thread.
 *
 * For a file made on this host, the system says whether its owner is alive. For other hosts, the
 * file's modification time is a heartbeat (see runtime/unfinished.h), judged by the file system's
 * clock. Locks would not work: they may be missing, or hold on one node only, and MPI-IO needs the
 * file's locks for itself. */
#pragma once

/* Clears the folder of `beside`, once in a run. A file of another host must have been untouched for
 * a week, since its job may only be suspended. */
void ts_leftovers_sweep(const char *beside);

/* For a run that goes on with an earlier one's work: clears the files that `owner`, or anyone if
 * that is NULL, made for `target`. Here a file need only have been untouched for a minute. */
void ts_leftovers_take_over(const char *target, const char *owner);

/* Keeps a temporary file from all sweeps, by making it read-only. */
void ts_leftovers_spare(const char *path);
