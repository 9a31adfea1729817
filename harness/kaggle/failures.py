"""What each failure means to the user. Those that waiting cannot cure are `InputError`s."""

from dataclasses import dataclass

from harness.base.errors import HarnessError, InputError

TIMEOUT_VARIABLE = "HARNESS_KAGGLE_TIMEOUT"
NEW_CREDENTIALS = (
    "Run `kaggle auth login`, or create a token at https://www.kaggle.com/settings/api "
    "and put it in KAGGLE_API_TOKEN or ~/.kaggle/access_token."
)


class Unanswered(HarnessError):
    """No usable answer came, so Kaggle may or may not have acted on the request."""


class NotFound(InputError):
    pass


class RateLimited(HarnessError):
    def __init__(self, seconds: int | None) -> None:
        when = "in a few minutes" if seconds is None else f"in {seconds} seconds"
        super().__init__(f"Kaggle is rate limiting this account (too many requests). Try again {when}.")
        self.seconds = seconds or 0


def page(slug: str, tab: str = "") -> str:
    return f"https://www.kaggle.com/competitions/{slug}/{tab}".removesuffix("/")


def rules_not_accepted(slug: str, said: str = "") -> InputError:
    return InputError(
        f"You have not accepted the rules of {slug}{said}. Accept them at {page(slug, 'rules')}"
    )


def quota_spent(slug: str, lifetime: bool = False) -> HarnessError:
    if lifetime:
        return InputError(
            f"Your team has reached the total submission limit of {slug}. "
            f"Choose among those it has made at {page(slug, 'submissions')}"
        )
    return HarnessError(f"Your daily submission quota for {slug} is spent. Submit again after 00:00 UTC.")


def code_only(slug: str) -> InputError:
    return InputError(
        f"{slug} is a code competition: it takes notebooks, not files. Submit one at {page(slug, 'code')}"
    )


def closed(slug: str) -> InputError:
    return InputError(f"{slug} is closed: its submissions are disabled. See {page(slug)}")


def silence(seconds: float) -> Unanswered:
    return Unanswered(
        f"Kaggle did not answer within {seconds:.0f} seconds. "
        f"Try again, or allow more seconds with {TIMEOUT_VARIABLE}."
    )


@dataclass(frozen=True)
class Failure:
    """A failed call, as `client.py` reports it."""

    kind: str
    detail: str
    status: int = 0
    retry_after: int | None = None

    @property
    def said(self) -> str:
        return f" ({self.detail})" if self.detail else ""

    def explained(self, method: str, slug: str) -> HarnessError:
        match self.kind:
            case "http":
                return self._refusal(method, slug)
            case "no credentials":
                return InputError(f"No Kaggle credentials were found. {NEW_CREDENTIALS}")
            case "dead token" | "dead file token":
                place = "KAGGLE_API_TOKEN" if self.kind == "dead token" else "~/.kaggle/access_token"
                return InputError(
                    f"The Kaggle token in {place} is expired or revoked, and it takes precedence over other "
                    "credentials. Remove it, or replace it with one from https://www.kaggle.com/settings/api"
                )
            case "upload":
                return HarnessError("The upload to Kaggle's storage failed. No quota was spent: try again.")
            case "connection":
                return Unanswered(
                    f"The connection to Kaggle failed{self.said}. Check the network and try again."
                )
            case "file":
                return HarnessError(f"Kaggle's client could not use a local file{self.said}.")
        return Unanswered(
            f"Kaggle's answer could not be read{self.said}. Check for a proxy or a login page, and try again."
        )

    def _refusal(self, method: str, slug: str) -> HarnessError:
        if self.status == 401:
            return InputError(f"Kaggle rejected your credentials as wrong or expired. {NEW_CREDENTIALS}")
        if self.status == 429:
            return RateLimited(self.retry_after)
        if self.status >= 500 or self.status == 408:
            return Unanswered(f"Kaggle had a server error, HTTP {self.status}{self.said}. Try again later.")
        # A mistyped slug can get a 403, like unaccepted rules; but those do not hide the competition itself.
        if method == "competition" and self.status in (403, 404):
            return NotFound(
                f"Kaggle has no competition {slug!r} that you can see. Check the slug (`kaggle` in "
                "competition.toml): it is the last part of https://www.kaggle.com/competitions/SLUG"
            )
        reason = self.detail.casefold()
        if "daily submission" in reason:
            return quota_spent(slug)
        if "notebook" in reason:
            return code_only(slug)
        if "disabled" in reason:
            return closed(slug)
        if self.status == 403 or "rules" in reason:
            return rules_not_accepted(slug, f" (Kaggle says: {self.detail})" if self.detail else "")
        kind = NotFound if self.status == 404 else InputError
        return kind(f"Kaggle refused the request with HTTP {self.status}{self.said}. See {page(slug)}")
