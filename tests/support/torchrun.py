"""Plain torchrun, but with its store on loopback alone: `python -m tests.support.torchrun --master-port=N ...`."""

import socket
import sys

from torch.distributed import TCPStore, run

if __name__ == "__main__":
    port = run.parse_args(sys.argv[1:]).master_port
    listener = socket.create_server(("127.0.0.1", port))
    store = TCPStore(
        "127.0.0.1", port, is_master=True, multi_tenant=True, wait_for_workers=False, master_listen_fd=listener.detach()
    )
    run.main(sys.argv[1:])
