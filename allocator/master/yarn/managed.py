"""The master of `homing submit`, in its container."""

import os
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import replace

from pydantic import ValidationError

from allocator.master import index
from allocator.master.errors import HomingError
from allocator.master.ports import open_ports
from allocator.master.site import Site
from allocator.master.yarn.connection import connect
from allocator.master.yarn.parcel import KEYTAB, SECRET, Parcel
from allocator.master.yarn.site import Role, yarn_site
from allocator.master.yarn.tokens import Tokens
from allocator.spec.errors import dotted
from rm_client.yarn import ids
from rm_client.yarn.delegation import RM_TOKEN
from rm_client.yarn.tokens import AM_RM_TOKEN, Credentials


def open_parcel() -> tuple[Parcel, Credentials]:
    """What `homing submit` sent to this container."""
    path = os.environ.get("HADOOP_TOKEN_FILE_LOCATION")
    credentials = Credentials.load(path) if path else Credentials()
    if not (path and credentials.token(AM_RM_TOKEN) and SECRET in credentials.secrets):
        raise HomingError("this command is for the container that `homing submit` starts")
    with suppress(OSError):
        os.chmod(path, 0o600)  # YARN may have left it to the node's group
    try:
        return Parcel.model_validate_json(credentials.secrets[SECRET]), credentials
    except ValidationError as error:  # its text has values, and ours goes into the RM's diagnostics
        where = dotted(error.errors()[0]["loc"]).removeprefix("spec.")
        raise HomingError(
            f"the master's Homing cannot read the job (at {where}); "
            "pack cluster.archive with the version of Homing that submits it"
        ) from None


@asynccontextmanager
async def managed_site(parcel: Parcel, credentials: Credentials) -> AsyncIterator[Site]:
    """It goes by its node's Hadoop configuration."""
    container = ids.container_id(os.environ["CONTAINER_ID"])
    application = ids.application_text(container.app_attempt_id.application_id)
    host, spec = os.environ["NM_HOST"], parcel.spec
    token = credentials.token(AM_RM_TOKEN)
    assert token
    role = Role(managed=True, follows=container.app_attempt_id.attemptId > 1)
    async with AsyncExitStack() as stack:
        place = index.Place(spec.name, "yarn", parcel.dir)
        if keytab := credentials.secrets.get(KEYTAB):
            path = stack.enter_context(_nameless_file(keytab))
            place = replace(place, principal=parcel.principal, keytab=path)
        connection = await stack.enter_async_context(
            connect(place, parcel.user, credentials.token(RM_TOKEN), patiently=role.follows)
        )
        ports = stack.enter_context(open_ports(host, spec.http.listen, host))
        tokens = Tokens(parcel, connection, credentials.tokens)
        async with yarn_site(parcel, connection, application, token, ports, role, tokens) as site:
            yield site


@contextmanager
def _nameless_file(data: bytes) -> Iterator[str]:
    """Kerberos wants a path. This one is gone with the process, however that ends."""
    with tempfile.TemporaryFile(dir=".") as file:
        file.write(data)
        file.flush()
        yield f"/proc/self/fd/{file.fileno()}"
