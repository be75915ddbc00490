"""A stand-in for W&B's API on loopback, which answers what the `wandb` client asks of it.

It keeps the runs that it is sent, and every byte of every request. Its sweeps are grids.
"""

import gzip
import itertools
import json
import re
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import yaml

ENTITY = "student"
PROJECT = {"id": "project", "name": "qa-lightning", "entity": {"id": "entity", "name": ENTITY}}
HISTORY, SUMMARY = "wandb-history.jsonl", "wandb-summary.json"


@dataclass
class Run:
    fields: dict = field(default_factory=dict)  # what the client has set
    streams: dict = field(default_factory=lambda: defaultdict(dict))  # lines, by file and number
    files: dict = field(default_factory=dict)
    exit_code: int | None = None

    @property
    def config(self):
        return {key: item["value"] for key, item in json.loads(self.fields["config"]).items()}

    @property
    def history(self):
        return [json.loads(line) for line in self.lines(HISTORY)]

    @property
    def summary(self):
        return json.loads(self.lines(SUMMARY)[-1])

    def lines(self, name):
        return [line for _, line in sorted(self.streams[name].items())]


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock, self.received, self.unknown = threading.Lock(), bytearray(), []
        self.runs, self.artifact_files, self.committed, self.views = {}, {}, [], []
        self.sweep, self.trials = None, []
        self.refused = {}  # an HTTP status, by operation

    def environment(self):
        """Every address that the client may use is this server's."""
        return {
            "WANDB_BASE_URL": self.url,
            "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": self.url,
            "WANDB_ERROR_REPORTING": "false",
            "WANDB_API_KEY": "0" * 40,
            "NO_PROXY": "127.0.0.1",
        }

    def answer(self, method, path, body):
        """The status and the JSON of the reply."""
        kind, *parts = unquote(path).strip("/").split("/", 2)
        if kind == "graphql":
            request = json.loads(body)
            name = re.search(r"(?:query|mutation) (\w+)", request["query"])[1]
            if name in self.refused:
                return self.refused[name], {"errors": [{"message": "permission denied"}]}
            if hasattr(self, name):
                return 200, {"data": getattr(self, name)(request.get("variables") or {})}
            path = name
        elif kind == "files" and path.endswith("/file_stream"):
            return 200, self._stream(self.runs[path.split("/")[-2]], json.loads(body))
        elif kind == "upload" and method == "PUT":
            owner, name = parts
            (self.runs[owner].files if owner in self.runs else self.artifact_files)[name] = body
            return 200, {}
        self.unknown.append(path)
        return 400, {"errors": [{"message": f"the stand-in does not know {path}"}]}

    def _stream(self, run, request):
        """Lines go to the offset that the client gives, over any that are there."""
        for name, chunk in request.get("files", {}).items():
            run.streams[name] |= dict(enumerate(chunk["content"], chunk["offset"]))
        if request.get("complete"):
            run.exit_code = request["exitcode"]
        return {"exitcode": None, "limits": {}}

    def _upload_url(self, owner, name):
        return f"{self.url}/upload/{owner}/{quote(name)}"

    # One method for each GraphQL operation, under the client's name for it.

    def Viewer(self, _):
        flags = json.dumps({"code_saving_enabled": True})  # an account may ask for this
        user = {"id": "user", "entity": ENTITY, "username": ENTITY, "name": ENTITY, "email": None}
        details = {"admin": False, "deletedAt": None, "apiKeys": {"edges": []}}
        return {"viewer": user | details | {"flags": flags, "teams": {"edges": []}}}

    GetViewer = GetDefaultEntity = Viewer

    def ServerFeaturesQuery(self, _):
        return {"serverInfo": {"features": []}}

    def ProjectAcceptsSummaryDelta(self, _):
        return {"project": {"acceptsSummaryDelta": False}}

    def UpsertBucket(self, given):
        name = given.get("name") or given["id"]
        inserted, run = name not in self.runs, self.runs.setdefault(name, Run())
        run.fields |= {key: value for key, value in given.items() if value is not None}
        bucket = self._bucket(name) | {"sweepName": run.fields.get("sweep"), "project": PROJECT}
        return {"upsertBucket": {"bucket": bucket, "inserted": inserted}}

    def RunResumeStatus(self, given):
        name = given["name"]
        return {"model": PROJECT | {"bucket": self._bucket(name) if name in self.runs else None}}

    def _bucket(self, name):
        run = self.runs[name]
        return {
            "id": name,
            "name": name,
            "displayName": run.fields.get("displayName"),
            "config": run.fields.get("config"),
            "wandbConfig": json.dumps({"t": {}}),
            "summaryMetrics": (run.lines(SUMMARY) or ["{}"])[-1],
            "historyLineCount": len(run.lines(HISTORY)),
            "historyTail": json.dumps(run.lines(HISTORY)[-1:]),
            "eventsLineCount": len(run.lines("wandb-events.jsonl")),
            "eventsTail": "[]",
            "logLineCount": 0,
        }

    def RunState(self, given):
        return {"project": {"run": {"id": given["run"], "state": "running"}}}

    def CreateRunFiles(self, given):
        run = given["run"]
        files = [{"name": n, "uploadUrl": self._upload_url(run, n)} for n in given["files"]]
        return {"createRunFiles": {"runID": run, "uploadHeaders": [], "files": files}}

    def MarkRunFilesUploaded(self, _):
        return {"markRunFilesUploaded": {"success": True}}

    def XXHashDigestsEnabled(self, _):
        return {"entity": {"xxhashDigestsEnabled": False}}

    def ArtifactType(self, _):
        return {"project": {"artifact": None}}

    def FetchArtifactDigestAlgorithm(self, _):
        return {"project": {"artifactType": None}}

    def CreateArtifact(self, given):
        name = given["input"]["artifactCollectionName"]
        artifact = {"id": name, "state": "PENDING", "artifactSequence": {"latestArtifact": None}}
        return {"createArtifact": {"artifact": artifact}}

    def CreateArtifactManifest(self, _):
        url = self._upload_url("artifact", "manifest")
        manifest = {"id": "manifest", "file": {"id": "file", "uploadUrl": url, "uploadHeaders": []}}
        return {"createArtifactManifest": {"artifactManifest": manifest}}

    def UpdateArtifactManifest(self, given):
        (manifest,) = self.CreateArtifactManifest(given).values()
        return {"updateArtifactManifest": manifest}

    def CreateArtifactFiles(self, given):
        nodes = [
            {
                "uploadUrl": self._upload_url("artifact", file["name"]),
                "uploadHeaders": [],
                "artifact": {"id": file["artifactID"]},
            }
            for file in given["input"]["artifactFiles"]
        ]
        return {"createArtifactFiles": {"files": {"edges": [{"node": node} for node in nodes]}}}

    def CommitArtifact(self, given):
        self.committed.append(given["artifactID"])
        return {"commitArtifact": {"artifact": {"id": given["artifactID"], "digest": ""}}}

    def UpsertSweep(self, given):
        self.sweep = given["config"]
        grid = yaml.safe_load(self.sweep)["parameters"]
        choices = [spec.get("values") or [spec["value"]] for spec in grid.values()]
        self.trials = [dict(zip(grid, row, strict=True)) for row in itertools.product(*choices)]
        sweep = {"name": "sweep1", "project": PROJECT}
        return {"upsertSweep": {"sweep": sweep, "configValidationWarnings": []}}

    def SweepWithRuns(self, _):
        sweep = {"id": "sweep1", "state": "RUNNING", "config": self.sweep, "runs": {"edges": []}}
        return {"project": {"sweep": sweep}}

    def CreateAgent(self, _):
        return {"createAgent": {"agent": {"id": "agent"}}}

    def Heartbeat(self, given):
        """An idle agent gets the next trial."""
        commands = []
        if not json.loads(given["runState"]):
            values = {key: {"value": value} for key, value in self.trials.pop(0).items()}
            trial = {"run_id": f"trial{len(self.trials)}", "args": values}
            commands = [{"type": "run", "program": yaml.safe_load(self.sweep)["program"]} | trial]
        return {"agentHeartbeat": {"agent": {"id": "agent"}, "commands": json.dumps(commands)}}

    def UpsertView2(self, given):
        self.views.append(given)
        view = {"id": "view", "name": given["name"], "updatedAt": "2026-01-01T00:00:00"}
        return {"upsertView": {"view": view, "inserted": True}}


class _Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        with self.server.lock:
            self.server.received += f"{unquote(self.path)}\n{self.headers}".encode() + body
            status, reply = self.server.answer(self.command, self.path, body)
        text = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_PUT = handle_request

    def log_message(self, *_):
        pass
