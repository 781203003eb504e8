"""What a master makes of its credentials. No cluster is needed."""

import json

from allocator.master.yarn.parcel import SECRET
from rm_client.yarn.tokens import AM_RM_TOKEN, Credentials, Token
from tests.jobs.harness import homing


def test_a_job_from_a_later_homing_is_refused_with_no_value_shown(tmp_path, monkeypatch):
    worker = {"command": "true", "new_env": {"PASSWORD": "hunter2"}}
    parcel = {"spec": {"name": "job", "groups": {"worker": worker}}, "key": "hunter2"}
    tokens = {"": Token(b"who", b"secret", AM_RM_TOKEN, "")}
    credentials = Credentials(tokens, {SECRET: json.dumps(parcel).encode()})
    (file := tmp_path / "tokens").write_bytes(credentials.to_bytes())
    monkeypatch.setenv("HADOOP_TOKEN_FILE_LOCATION", str(file))
    said = homing("attempt", code=1).stderr  # YARN shows it in the application's diagnostics
    assert "hunter2" not in said
    [line] = said.splitlines()
    assert "groups.worker.new_env" in line
    assert "cluster.archive" in line
