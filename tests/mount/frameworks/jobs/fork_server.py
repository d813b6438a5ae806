"""Runs each job that arrives on stdin in a forked process, so that imports are paid for once.

It answers with the job's pid, and later with its exit code.
"""

import gc
import json
import multiprocessing
import os
import runpy
import sys
import tempfile


def run(job):
    os.setsid()
    answers.close()
    os.chdir(job["scratch"])
    for descriptor, path in enumerate([os.devnull, "job.out", "job.err"]):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o644), descriptor)
    os.environ.update(job["env"])
    tempfile.tempdir = None
    sys.argv = job["argv"]
    runpy.run_path(sys.argv[0], run_name="__main__")


answers = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)
for job in map(json.loads, sys.stdin):
    runpy.run_path(job["argv"][0], run_name="only_its_imports")
    gc.freeze()
    process = multiprocessing.get_context("fork").Process(target=run, args=[job])
    process.start()
    print(process.pid, file=answers)
    print(os.waitstatus_to_exitcode(os.waitpid(process.pid, 0)[1]), file=answers)
os._exit(0)
