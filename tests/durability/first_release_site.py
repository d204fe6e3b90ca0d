"""The `sitecustomize` of the first release's code. It gives back what that release took for granted."""

import ctypes
import os
from functools import partialmethod

import git

os.memfd_create = lambda name: ctypes.CDLL(None).memfd_create(name.encode(), 1)  # 1 is MFD_CLOEXEC.
git.Git.execute = partialmethod(git.Git.execute, allow_unsafe_options=True)
