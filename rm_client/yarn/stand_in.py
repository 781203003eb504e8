"""How a master outside a secure cluster gets its token.

The RM shows an unmanaged master's token only to a caller whose whole name is the application's
user, and a Kerberos principal never is. So the application gets a master's container after all.
The stand-in there passes its token file on over mutual TLS, and stays until we hang up.
Its exit fails the application, so it outlasts a line that only breaks: if we have gone too, the
RM misses our heartbeats.
"""

import asyncio
import inspect
from contextlib import suppress

from rm_client.keeper.standalone import tls, token_file
from rm_client.records import Program, Size
from rm_client.yarn.tokens import AM_RM_TOKEN, Credentials, Token

SIZE = Size(128 * 2**20, 1)

_RUN_ARGUMENTS = "import sys\nfor source in sys.argv[1:]: exec(source)"
_MAIN = """
import contextlib, os, signal, socket
address = os.environ["MASTER_HOST"], int(os.environ["MASTER_PORT"])
with open(os.environ["HADOOP_TOKEN_FILE_LOCATION"], "rb") as file:
    with contextlib.suppress(OSError):
        os.fchmod(file.fileno(), 0o600)  # YARN may have left it to the node's group
    data = file.read()
try:
    line = socket.create_connection(address, 30)
    line = context(parse(data)[1][b"identity"], server=False).wrap_socket(line)
    line.sendall(len(data).to_bytes(4, "big") + data)
except OSError as error:
    sys.exit("its stand-in cannot reach the master at %s:%d: %s" % (*address, error))
line.settimeout(None)
line.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
line.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 60)
try:
    os.read(line.fileno(), 1)  # ssl may report a reset as a hang-up
except OSError as error:
    print("its stand-in lost its line to the master:", error, file=sys.stderr, flush=True)
    signal.pause()
sys.exit("its master at %s has gone" % address[0])
"""


class StandIn:
    """Our end. `token` is set once the program from `listen` has run."""

    def __init__(self) -> None:
        self.token: Token | None = None
        self._server: asyncio.Server | None = None
        self._line: asyncio.StreamWriter | None = None

    async def listen(self, host: str, python: str) -> Program:
        from rm_client.keeper.identity import new_identity  # slow, and seldom needed

        identity = new_identity()
        context = tls.context(identity, server=True)
        self._server = await asyncio.start_server(self._answer, host, 0, ssl=context)
        env = {"MASTER_HOST": host, "MASTER_PORT": str(self._server.sockets[0].getsockname()[1])}
        sources = inspect.getsource(tls), inspect.getsource(token_file), _MAIN
        command = python, "-I", "-S", "-c", _RUN_ARGUMENTS, *sources
        return Program(command, env, (), {"identity": identity})

    def dismiss(self) -> None:
        """The application fails, unless it has been finished."""
        if self._server:
            self._server.close()
        if self._line:
            self._line.transport.abort()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        assert self._server
        self._server.close()
        self._line = writer
        with suppress(OSError, EOFError):  # it then exits, and the RM says why
            data = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
            self.token = Credentials.from_bytes(data).token(AM_RM_TOKEN)
