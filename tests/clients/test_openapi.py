"""The OpenAPI file describes the server."""

import json
import subprocess
import sys
import urllib.request
from pathlib import Path

from jsonschema import Draft202012Validator

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "ignored_auth",
]


def test_it_needs_no_key_and_each_example_fits_its_schema(erelong_server):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"{erelong_server.url}/openapi.json"
    ) as reply:
        document = json.load(reply)
    examples = [
        (name, it) for name, schema in document["components"]["schemas"].items() for it in schema.get("examples", [])
    ]
    assert len(examples) > 30
    for name, example in examples:
        Draft202012Validator({**document, "$ref": f"#/components/schemas/{name}"}).validate(example)


def test_schemathesis_finds_no_server_error_and_no_reply_that_departs_from_it(erelong_server, tmp_path):
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "--config-file",
        Path(__file__).with_name("schemathesis.toml"),
    ]
    command += ["run", f"{erelong_server.url}/openapi.json", "--header", f"Authorization: Bearer {erelong_server.key}"]
    run = subprocess.run([*command, "--checks", ",".join(CHECKS)], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
