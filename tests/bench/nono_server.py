"""nono at its best: its library, in a process that is kept alive.

Answers Codex's command/exec on stdio.
"""

import json
import os
import sys

import nono_py

folder = os.getcwd()
capabilities = nono_py.CapabilitySet()
for path in ("/usr", "/bin", "/lib", "/lib64", "/etc"):
    if os.path.exists(path):
        capabilities.allow_path(path, nono_py.AccessMode.READ)
capabilities.allow_path(folder, nono_py.AccessMode.READ_WRITE)
capabilities.block_network()

for line in sys.stdin:
    request = json.loads(line)
    ran = nono_py.sandboxed_exec(capabilities, request["params"]["command"], cwd=folder)
    result = {"exitCode": ran.exit_code, "stdout": ran.stdout.decode()}
    print(json.dumps({"id": request["id"], "result": result}), flush=True)
