import asyncio
import socket
import struct
import sys
from subprocess import PIPE

import pytest

from rm_client.yarn.stand_in import StandIn
from rm_client.yarn.tokens import AM_RM_TOKEN, Credentials, Token

TOKEN = Token(b"who", b"secret", AM_RM_TOKEN, "")


@pytest.fixture
async def ends(tmp_path):
    """Our end and the stand-in's process, once the token has come."""
    ours = StandIn()
    program = await ours.listen("127.0.0.1", sys.executable)
    (file := tmp_path / "tokens").write_bytes(Credentials({"": TOKEN}, program.secrets).to_bytes())
    env = {**program.env, "HADOOP_TOKEN_FILE_LOCATION": str(file)}
    process = await asyncio.create_subprocess_exec(*program.command, env=env, stderr=PIPE)
    while not ours.token and process.returncode is None:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    yield ours, process
    ours.dismiss()
    if process.returncode is None:
        process.kill()
    await process.communicate()


async def test_it_passes_its_token_on_and_ends_when_dismissed(ends, tmp_path):
    ours, process = ends
    assert ours.token == TOKEN
    assert (tmp_path / "tokens").stat().st_mode & 0o777 == 0o600
    ours.dismiss()
    assert b"has gone" in await process.stderr.read()
    assert await process.wait() == 1


async def test_it_outlasts_a_reset_such_as_a_firewall_sends(ends):
    ours, process = ends
    line = ours._line.get_extra_info("socket")
    line.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    ours._line.transport.abort()
    assert b"lost its line" in await process.stderr.readline()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(process.wait(), 0.2)
