/* Resources that their scope owns. GLib and jansson bring their own. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <systemd/sd-event.h>
#include <unistd.h>

/* Keeps errno, so that a caller can still read why the scope was left. */
static inline void release_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

#define auto_fd __attribute__((cleanup(release_fd)))

/* Until the end of the scope. */
#define hold_lock(mutex) G_GNUC_UNUSED g_autoptr(GMutexLocker) held = g_mutex_locker_new(mutex)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_event, sd_event_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sd_event_source, sd_event_source_disable_unref)
