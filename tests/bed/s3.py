"""An S3 server: MinIO, with one bucket and made-up keys."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pyarrow.fs import FileSelector, S3FileSystem

from bed.processes import assert_on_loopback, free_port, running

MINIO = shutil.which("minio", path=Path(__file__).parents[2] / ".test-bed/minio/bin") or shutil.which("minio")
BUCKET, REGION = "shop", "us-east-1"
KEY, SECRET = "made-up-key", "made-up-secret"


@dataclass
class S3:
    endpoint: str

    @property
    def hadoop_settings(self):
        return {
            "fs.s3a.endpoint": self.endpoint,
            "fs.s3a.endpoint.region": REGION,
            "fs.s3a.path.style.access": "true",
            "fs.s3a.access.key": KEY,
            "fs.s3a.secret.key": SECRET,
            # These keys alone, so that nothing asks for an instance's.
            "fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        }

    @property
    def client(self):
        """A view of the server that owes nothing to rulesift or to Spark."""
        address = {"endpoint_override": self.endpoint, "region": REGION}
        return S3FileSystem(access_key=KEY, secret_key=SECRET, allow_bucket_creation=True, **address)

    def buckets(self):
        return [bucket.path for bucket in self.client.get_file_info(FileSelector(""))]


def closed_to_the_cloud():
    """Variables with which a client that was not told of the server finds a closed port on loopback."""
    return {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}",
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": "wrong-key",
        "AWS_SECRET_ACCESS_KEY": "wrong-secret",
    }


@contextmanager
def s3(folder):
    folder.mkdir(parents=True, exist_ok=True)
    address = f"127.0.0.1:{free_port()}"
    environment = {
        "PATH": os.defpath,
        "HOME": str(folder),
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    command = [MINIO, "server", "--address", address, folder / "data"]
    with running(command, environment, folder / "minio.log", ready="API:") as server:
        assert_on_loopback(server.pid)
        store = S3(f"http://{address}")
        store.client.create_dir(BUCKET)
        yield store
