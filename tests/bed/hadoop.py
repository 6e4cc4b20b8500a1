"""HDFS and YARN, from Hadoop's own mini cluster."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from py4j.java_gateway import JavaGateway
from py4j.protocol import Py4JJavaError

from bed.jars import jars
from bed.processes import assert_on_loopback, kill_with_children, wait_until

_SETTINGS = {
    "dfs.replication": "1",
    "yarn.resourcemanager.bind-host": "127.0.0.1",
    "yarn.nodemanager.bind-host": "127.0.0.1",
    "yarn.nodemanager.hostname": "127.0.0.1",
    # Room for the containers that the manual asks for. Little of it is used.
    "yarn.minicluster.yarn.nodemanager.resource.memory-mb": "16384",
    "yarn.nodemanager.disk-health-checker.enable": "false",
    "yarn.resourcemanager.am.max-attempts": "1",
    "yarn.scheduler.capacity.root.queues": "default",
    "yarn.scheduler.capacity.root.default.capacity": "100",
    "yarn.scheduler.capacity.maximum-am-resource-percent": "1",
}
_LOG_SETTINGS = """
log4j.rootLogger=INFO,file
log4j.appender.file=org.apache.log4j.FileAppender
log4j.appender.file.File=hadoop.log
log4j.appender.file.layout=org.apache.log4j.SimpleLayout
"""
_JAVA_OPTIONS = ["-Xmx1g", "-XX:TieredStopAtLevel=1", "--add-opens=java.base/java.lang=ALL-UNNAMED"]


@dataclass
class Hadoop:
    # Such as hdfs://localhost:39001.
    url: str
    # For HADOOP_CONF_DIR.
    conf: Path
    folder: Path

    def container_logs(self):
        return "".join(path.read_text() for path in sorted(self.folder.rglob("container_*/stdout")))


@contextmanager
def hadoop(folder, *, yarn=False):
    (folder / "conf").mkdir(parents=True)
    java = f"{os.environ['JAVA_HOME']}/bin/java" if "JAVA_HOME" in os.environ else shutil.which("java")
    options = [*_JAVA_OPTIONS, f"-Dtest.build.data={folder}", f"-Djava.io.tmpdir={folder}"]
    (folder / "log4j.properties").write_text(_LOG_SETTINGS)
    options += [f"-Dlog4j.configuration=file:{folder}/log4j.properties"]
    gateway = JavaGateway.launch_gateway(
        classpath=":".join(jars("mini-cluster")),
        java_path=java,
        javaopts=options,
        die_on_exit=True,
        cwd=folder,
    )
    try:
        apache = gateway.jvm.org.apache.hadoop
        configuration = apache.yarn.conf.YarnConfiguration()
        for key, value in _SETTINGS.items():
            configuration.set(key, value)
        hdfs = apache.hdfs.MiniDFSCluster.Builder(configuration).build()
        hdfs.waitActive()
        url = hdfs.getURI().toString()
        _write_site(folder / "conf/core-site.xml", {"fs.defaultFS": url})
        if yarn:
            _write_site(folder / "conf/yarn-site.xml", _start_yarn(gateway, configuration, java))
        assert_on_loopback(gateway.java_process.pid)
        yield Hadoop(url, folder / "conf", folder)
    except Py4JJavaError as error:
        # Its text can be had only while the JVM lives.
        raise RuntimeError(str(error)) from None
    finally:
        gateway.close()
        kill_with_children(gateway.java_process)


def _start_yarn(gateway, configuration, java):
    """Gives the addresses that a client needs."""
    configuration.set("yarn.nodemanager.admin-env", f"JAVA_HOME={Path(java).resolve().parents[1]}")
    cluster = gateway.jvm.org.apache.hadoop.yarn.server.MiniYARNCluster("yarn", 1, 1, 1)
    cluster.init(configuration)
    cluster.start()
    wait_until(lambda: cluster.waitForNodeManagersToConnect(1000))
    keys = [f"yarn.resourcemanager.{part}address" for part in ("", "scheduler.", "webapp.")]
    return {key: cluster.getConfig().get(key) for key in keys}


def _write_site(path, settings):
    root = ElementTree.Element("configuration")
    for key, value in settings.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = key
        ElementTree.SubElement(entry, "value").text = value
    ElementTree.ElementTree(root).write(path)
