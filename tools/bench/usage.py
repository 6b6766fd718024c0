"""`usage.py FILE COMMAND...`: run the command, and write its CPU time and peak memory to the file.

A process inherits its parent's memory peak, so the parent has to be as small as this one.
"""

from __future__ import annotations

import json
import resource
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    code = subprocess.call(sys.argv[2:])
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    memory = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    Path(sys.argv[1]).write_text(json.dumps([used.ru_utime + used.ru_stime, memory]))
    sys.exit(code)
