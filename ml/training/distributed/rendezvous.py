"""What a worker and the torchrun that it starts tell each other."""

from pathlib import Path

from pydantic import BaseModel

SIGNALLED = 128  # plus the signal's number, as in a shell: the launcher's exit status when one ended a rank


class Rendezvous(BaseModel):
    nodes: int
    node: int
    processes: int
    host: str
    port: int
    listener: int | None  # on the first node, the descriptor of a socket that is bound to that address
    scratch: Path
