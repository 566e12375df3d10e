import os
from contextlib import contextmanager

import boto3
import pytest
from moto.server import ThreadedMotoServer


@contextmanager
def bucket(name):
    """A client of moto on loopback, with the environment pointing there and nowhere else."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    try:
        with pytest.MonkeyPatch.context() as patch:
            for key in [
                key for key in os.environ if key.startswith("AWS_") or key.upper().endswith("_PROXY")
            ]:
                patch.delenv(key)
            for key, value in settings.items():
                patch.setenv(key, value)
            client = boto3.client("s3", endpoint_url=settings["AWS_ENDPOINT_URL"])
            client.create_bucket(Bucket=name)
            yield client
    finally:
        server.stop()
