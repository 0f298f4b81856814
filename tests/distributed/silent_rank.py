"""One of two ranks. The second is busy for a while, and then gets the signal that is named."""

import signal
import sys
import time

import torch

from dgl_fair.distributed.deadlines import timeout
from dgl_fair.distributed.ranks import ProcessGroup

processes = ProcessGroup.join(torch.device("cpu"))
if processes.rank == 1 and sys.argv[1] == "SIGSTOP":
    time.sleep(timeout() + 2)
print(processes.gather(processes.rank), flush=True)
processes.gather(None)
if processes.rank == 1:
    signal.raise_signal(signal.Signals[sys.argv[1]])
processes.average([torch.ones(3)])
