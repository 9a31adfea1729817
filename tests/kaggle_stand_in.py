"""A stand-in for Kaggle on 127.0.0.1. It speaks the real client's wire protocol and scores what it gets.

The client has no setting for an address, so the stand-in acts as the HTTP proxy of its `LOCALHOST` mode.
"""

import base64
import io
import json
import os
import threading
import zipfile
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
from sklearn.metrics import roc_auc_score

SLUG = "toy-cup"
USER, KEY, TOKEN = "made-up-user", "made-up-key-5f1c9a", "made-up-token-77be02"
BASIC = base64.b64encode(f"{USER}:{KEY}".encode()).decode()
LARGEST_PAGE = 20
RIVALS = [1.5, 1.25, 0.1]


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


@dataclass
class Reply:
    status: int | None = 200  # None hangs up
    body: object = b""
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None  # hang up after this many bytes of the body


def error(status, message="", http_status=None, **headers):
    body = {"error": {"code": status, "message": message, "status": "FAILED"}}
    return Reply(http_status or status, body, {name.replace("_", "-"): v for name, v in headers.items()})


HANG_UP = Reply(None)
SILENCE = Reply(None, "until the test ends")


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.competition = {
            "ref": SLUG,
            "evaluationMetric": "Roc Auc Score",
            "deadline": "2999-01-01T23:59:00Z",
            "userHasEntered": True,
            "teamCount": len(RIVALS) + 1,
        }
        self.archive, self.answers, self.daily_limit = b"", None, 5
        self.submissions, self.blobs, self.calls, self.ranges = [], {}, [], []
        self.scoring = True
        self.stalled, self.ending = threading.Event(), threading.Event()
        self._scripts = defaultdict(deque)

    def script(self, method, *replies, act=False):
        """Give the next calls these replies (None: the usual one). With `act`, still do what they ask."""
        self._scripts[method].extend((reply, act) for reply in replies)

    def answer(self, method, request):
        self.calls.append(method)
        scripted, act = self._scripts[method].popleft() if self._scripts[method] else (None, True)
        usual = self._usual(method, request) if act or scripted is None else None
        return scripted or (usual if isinstance(usual, Reply) else Reply(body=usual))

    def _usual(self, method, request):
        if method in ("PutBlob", "GetArchive"):
            return getattr(self, method)(request)
        fields = json.loads(request.content)
        if method == "IntrospectToken":
            return {"active": True, "username": USER} if fields["token"] == TOKEN else {"active": False}
        if request.headers["Authorization"] not in (f"Basic {BASIC}", f"Bearer {TOKEN}"):
            return error(401, "Unauthenticated")
        if fields.get("competitionName", SLUG) != SLUG:
            return error(403, "Permission 'competitions.get' was denied")
        if method != "GetCompetition" and not self.competition["userHasEntered"]:
            return error(403, "Permission 'competitions.participate' was denied")
        return getattr(self, method)(fields)

    def add(self, description, **fields):
        date = datetime.now(UTC).isoformat().replace("+00:00", "Z")
        row = {"ref": 1000 + len(self.submissions), "date": date, "description": description} | fields
        self.submissions.append(row)
        return row

    def scores(self, content):
        """The public score is on the even rows, and the private one on the odd rows."""
        sent = pd.read_csv(io.BytesIO(content), index_col="id").y[self.answers.id]
        return [roc_auc_score(self.answers.y[start::2], sent.iloc[start::2]) for start in (0, 1)]

    def _score_waiting(self):
        for row in self.submissions:
            if self.scoring and "status" not in row:
                try:
                    public, private = self.scores(self.blobs[row["url"]])
                except (KeyError, ValueError) as fault:
                    row |= {"status": "ERROR", "errorDescription": f"Evaluation Exception: {fault}"}
                    continue
                row |= {"status": "COMPLETE", "publicScore": f"{public:.5f}"}
                if self.competition["deadline"] < row["date"]:
                    row["privateScore"] = f"{private:.5f}"

    def GetCompetition(self, fields):
        scores = [float(row["publicScore"]) for row in self.submissions if row.get("publicScore")]
        rank = {"userRank": 1 + sum(rival > max(scores) for rival in RIVALS)} if scores else {}
        return self.competition | rank

    def GetSubmissionLimits(self, fields):
        used = sum(row.get("status") != "ERROR" for row in self.submissions)
        return {"numToday": used, "numTotal": used, "numAllowedNow": max(0, self.daily_limit - used)}

    def ListSubmissions(self, fields):
        self._score_waiting()
        start = int(fields.get("pageToken") or 0)
        end = start + min(fields.get("pageSize", LARGEST_PAGE), LARGEST_PAGE)
        more = {"nextPageToken": str(end)} if end < len(self.submissions) else {}
        return {"submissions": self.submissions[::-1][start:end]} | more

    def GetSubmission(self, fields):
        self._score_waiting()
        return next((row for row in self.submissions if row["ref"] == fields["ref"]), error(404))

    def StartSubmissionUpload(self, fields):
        token = f"{len(self.calls)}/{fields['fileName']}"
        return {"token": token, "createUrl": f"{self.url}/blobs/{token}"}

    def PutBlob(self, request):
        self.blobs[urlsplit(request.path).path.removeprefix("/blobs/")] = request.content
        return {}

    def CreateSubmission(self, fields):
        if not self.GetSubmissionLimits(fields)["numAllowedNow"]:
            return error(400, "Submission not allowed: Your team has used its daily Submission allowance")
        token = fields["blobFileTokens"]
        row = self.add(fields["submissionDescription"], url=token, fileName=token.partition("/")[2])
        return {"message": "Successfully submitted", "ref": row["ref"]}

    def DownloadDataFiles(self, fields):
        return Reply(302, headers={"Location": f"{self.url}/archive.zip?signature=made-up"})

    def GetArchive(self, request):
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        self.ranges.append(start)
        return self.archive_reply(start)

    def archive_reply(self, start=0, cut_at=None):
        headers = {"Accept-Ranges": "bytes", "ETag": f'"{hash(self.archive)}"'}
        return Reply(206 if start else 200, self.archive[start:], headers, cut_at)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.serve(urlsplit(self.path).path.rpartition("/")[2])

    def do_PUT(self):
        self.serve("PutBlob")

    def do_GET(self):
        self.serve("GetArchive")

    def serve(self, method):
        self.content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.answer(method, self)
        if reply is SILENCE:
            self.server.stalled.set()
            self.server.ending.wait()
        if reply.status is not None:
            with suppress(ConnectionError):
                self.send(reply)

    def send(self, reply):
        raw = isinstance(reply.body, bytes)
        body = reply.body if raw else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        usual = {
            "Content-Type": "application/zip" if raw else "application/json",
            "Content-Length": len(body),
        }
        for name, value in (usual | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: reply.cut_at])

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(home, monkeypatch):
    """A stand-in, and an environment in which child processes know of nothing else."""
    for name in list(os.environ):
        if name.upper().startswith(("KAGGLE_", "HARNESS_KAGGLE", "XDG_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with StandIn() as server:
        paths = [str(Path(__file__).with_name("loopback_only")), os.environ.get("PYTHONPATH")]
        environment = {
            "HOME": home,
            "USERPROFILE": home,
            "KAGGLE_USERNAME": USER,
            "KAGGLE_KEY": KEY,
            "KAGGLE_API_ENVIRONMENT": "LOCALHOST",
            "http_proxy": server.url,
            "https_proxy": server.url,
            "STAND_IN_PORT": server.server_port,
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.ending.set()
            server.shutdown()
