"""The only code that imports Kaggle's client. `adapter.py` runs it as a process of its own.

The client has no time-outs, closes standard input when it finds no credentials, and can print them. In
a process whose output is discarded, and which can be ended at any moment, none of that matters.
Each line of standard input is a call, `[method, *arguments]`; each gets one line of JSON in reply.
"""

import base64
import json
import os
import queue
import threading
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TextIO

import requests
from kagglesdk.competitions.types import competition_api_service as wire
from kagglesdk.kaggle_env import get_access_token_from_env

PAGE_SIZE = 100
CHUNK_BYTES = 64 << 10
DOWNLOAD_RETRIES = 3


class Fault(Exception):
    """Its arguments are a kind, which `failures.py` explains, and a detail."""


class Client:
    def __init__(self) -> None:
        self._secrets: list[str] = []

    def sign_in(self) -> None:
        from kaggle.api.kaggle_api_extended import KaggleApi  # this import already goes to the network

        class StrictApi(KaggleApi):
            def get_response_processor(self) -> Any:
                return _raise_hidden_error

        self._api = StrictApi()
        token, source = get_access_token_from_env()
        with suppress(SystemExit):
            self._api.authenticate()
        user, key, accepted = (self._api.config_values.get(name) for name in ("username", "key", "token"))
        if token and token != accepted:
            # The client would send it even beside a good key.
            raise Fault("dead file token" if source == "access_token" else "dead token", "")
        if not accepted and not (user and key):
            raise Fault("no credentials", "")
        basic = base64.b64encode(f"{user}:{key}".encode()).decode()
        self._secrets = [str(secret) for secret in (basic, key, accepted) if secret]
        self._sdk = self._api.build_kaggle_client()
        self._calls = self._sdk.competitions.competition_api_client

    def competition(self, slug: str) -> dict[str, Any]:
        found = self._calls.get_competition(_request(wire.ApiGetCompetitionRequest, competition_name=slug))
        return {
            "metric": found.evaluation_metric,
            "deadline": _iso(found.deadline),
            "entered": found.user_has_entered,
            "code_only": found.is_kernels_submissions_only,
            "disabled": found.submissions_disabled,
            "rank": found.user_rank or None,
            "teams": found.team_count or None,
        }

    def quota(self, slug: str) -> dict[str, Any]:
        request = _request(wire.ApiGetSubmissionLimitsRequest, competition_name=slug)
        limits = self._calls.get_submission_limits(request)
        # A user who has no team yet gets zeros throughout, which says nothing about what is left.
        known = limits.num_allowed_now or limits.num_today or limits.num_total or limits.limited_by_total
        return {"left": limits.num_allowed_now if known else None, "lifetime": limits.limited_by_total}

    def submissions(self, slug: str, page: str) -> tuple[list[dict[str, Any]], str]:
        request = _request(
            wire.ApiListSubmissionsRequest, competition_name=slug, page_size=PAGE_SIZE, page_token=page
        )
        found = self._calls.list_submissions(request)
        return [self._submission(each) for each in found.submissions or []], found.next_page_token

    def submission(self, ref: int) -> dict[str, Any]:
        return self._submission(self._calls.get_submission(_request(wire.ApiGetSubmissionRequest, ref=ref)))

    def upload(self, slug: str, path: str) -> str:
        """The first half of the client's `competition_submit`. It spends no quota."""
        from kaggle.api.kaggle_api_extended import ResumableUploadResult

        file = Path(path)
        request = _request(
            wire.ApiStartSubmissionUploadRequest,
            competition_name=slug,
            file_name=file.name,
            content_length=file.stat().st_size,
            last_modified_epoch_seconds=int(file.stat().st_mtime),
        )
        slot = self._calls.start_submission_upload(request)
        if self._api.upload_complete(path, slot.create_url, quiet=True) != ResumableUploadResult.COMPLETE:
            raise Fault("upload", "")
        return slot.token

    def create_submission(self, slug: str, blob: str, description: str) -> int:
        request = _request(
            wire.ApiCreateSubmissionRequest,
            competition_name=slug,
            blob_file_tokens=blob,
            submission_description=description,
        )
        created = self._calls.create_submission(request)
        if not created.ref:
            raise Fault("unreadable", created.message)
        return created.ref

    def open_archive(self, slug: str) -> int | None:
        request = _request(wire.ApiDownloadDataFilesRequest, competition_name=slug)
        self._archive = self._calls.download_data_files(request)
        return int(self._archive.headers.get("Content-Length", 0)) or None

    def save_archive(self, path: str) -> None:
        patience = {"resume": True, "chunk_size": CHUNK_BYTES, "max_retries": DOWNLOAD_RETRIES}
        self._api.download_file(self._archive, path, self._sdk.http_client(), **patience)

    def failure(self, error: Exception) -> dict[str, Any]:
        """Exceptions' own texts are left out: they quote signed URLs, proxies' passwords and headers."""
        if isinstance(error, Fault):
            return {"kind": error.args[0], "detail": self._censored(error.args[1])}
        if isinstance(error, requests.HTTPError) and error.response is not None:
            body = _error_body(error.response)
            pause = error.response.headers.get("Retry-After", "")
            return {
                "kind": "http",
                "detail": self._censored(body.get("message")),
                "status": body["code"] if error.response.ok else error.response.status_code,
                "retry_after": int(pause) if pause.isdecimal() else None,
            }
        if isinstance(error, requests.RequestException):
            return {"kind": "connection", "detail": type(error).__name__}
        if isinstance(error, OSError):
            return {"kind": "file", "detail": self._censored(f"{error.strerror}: {error.filename}")}
        return {"kind": "unreadable", "detail": type(error).__name__}

    def _censored(self, text: object) -> str:
        """Kaggle's words without the credentials. Until those are known, no words at all."""
        words = " ".join(str(text or "").split()) if self._secrets else ""
        for secret in self._secrets:
            words = words.replace(secret, "***")
        return words[:600]

    def _submission(self, found: Any) -> dict[str, Any]:
        return {
            "ref": found.ref,
            "date": _iso(found.date),
            "status": found.status.name.lower(),
            "file": found.file_name,
            "description": found.description,
            "public_score": found.public_score,
            "private_score": found.private_score,
            "error": self._censored(found.error_description) or None,
        }


def _request(kind: type, **fields: Any) -> Any:
    request = kind()
    for name, value in fields.items():
        setattr(request, name, value)
    return request


def _iso(moment: datetime | None) -> str | None:
    if moment is None:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).isoformat(timespec="seconds")


def _error_body(response: requests.Response) -> dict[str, Any]:
    """Kaggle's `code` and `message`, which come either bare or under `error`."""
    with suppress(ValueError, AttributeError, TypeError):
        body = response.json()
        return {"code": 500} | body.get("error", body)
    return {"code": 500}


def _raise_hidden_error(response: requests.Response) -> None:
    """The client takes an error under HTTP 200 for an empty answer, such as "no submissions yet"."""
    if "application/json" in response.headers.get("Content-Type", "") and "error" in response.json():
        raise requests.HTTPError(response=response)


def _listen(source: TextIO, calls: "queue.Queue[str]") -> None:
    for line in source:
        calls.put(line)
    os._exit(0)  # the harness is gone, and nothing may be sent on its behalf any more


def serve() -> None:
    source = os.fdopen(os.dup(0))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the client's prints go where its standard error does: nowhere
    calls: queue.Queue[str] = queue.Queue()
    threading.Thread(target=_listen, args=(source, calls), daemon=True).start()
    client = Client()
    while True:
        method, *arguments = json.loads(calls.get())
        try:
            reply = {"result": getattr(client, method)(*arguments)}
        except Exception as error:
            reply = {"failure": client.failure(error)}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve()
