"""Runs a command once, and prints its peak resident memory as {"megabytes": ...}.

Usage: resident.py COMMAND [ARGUMENT]...

The figure is never below this interpreter's own, which the child has until it starts the command.
"""

import json
import resource
import subprocess
import sys

if __name__ == "__main__":
    subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
    print(json.dumps({"megabytes": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024}))
