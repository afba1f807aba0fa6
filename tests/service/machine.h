/* The container that tests/service/run boots, with our package installed and these people:
 * alice and dave may use the workspace, carol is an auditor, and bob is neither. */
#pragma once

#include "tests/support/mock_model.h"

#define WORKSPACE "/srv/agentd/default"
#define WORKSPACE_CONF "/etc/agentd/workspaces/default.conf"
#define WORKER_SOCKET "/run/agentd/workspaces/default.sock"
#define AUDIT_DIR "/var/lib/agentd/workspaces/default/audit"

/* A test that begins with the package just installed, no record, no file in the workspace, and a
 * mock as the service's model. Its `*state` is the MockModel. */
#define machine_test(test) cmocka_unit_test_setup_teardown(test, machine_setup, machine_teardown)
int machine_setup(void **state);
int machine_teardown(void **state);

/* Runs lines of bash as that user, in their home. */
struct run try_as(const char *user, const char *script);
/* The same, but asserts that they succeed, and returns their output. */
const char *as(const char *user, const char *script);
/* The same, but asserts that they fail, and returns all that they printed. */
const char *refused_as(const char *user, const char *script);
/* The same, in the background, until the teardown. */
pid_t start_as(const char *user, const char *script);

/* A line of bash that runs `command` in the service's jail. */
const char *jailed(const char *command);
/* As `systemctl show` prints it. */
const char *property(const char *unit, const char *name);
/* The message and fields of the journal's entries that match, since the test began. */
const char *journal(const char *matches);
